"""Checks as JUnit XML, which CI servers show."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def to_junit(name: str, checks: Sequence[Check], output: str) -> str:
    root = ElementTree.Element("testsuites")
    failures = sum(not check.passed for check in checks)
    counts = {"tests": str(len(checks)), "failures": str(failures), "errors": "0"}
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=check.name)
        if not check.passed:
            ElementTree.SubElement(case, "failure", message=check.detail)
    ElementTree.SubElement(suite, "system-out").text = output
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub("?", text)}\n'
