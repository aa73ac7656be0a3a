"""Reading C, first step: comments go, macros expand, and all other directives are fixed text."""

import re
from collections.abc import Collection, Mapping

from marvel_gen.codegen.c.names import Names
from marvel_gen.codegen.terms import CodeFault
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Format

# What a compiler may treat specially, even in a comment.
_UNMODELLED = re.compile(r"[^\n -~]|\\|\?\?")
_COMMENT = re.compile(r'"[^"\n]*"|//|/\*.*?\*/', re.DOTALL)
_TOKEN = re.compile(r"\.?\d(?:[eEpP][-+]|[\w.])*|\w+")
_NUMBER = r"\d(?:e[-+]|[\w.])*"
_DEFINITION = re.compile(rf'#define (\w+) ({_NUMBER}|\(-{_NUMBER}\)|"\w+")\n')
_HEADER = """\
#ifndef {guard}
#define {guard}
#include <stdint.h>
@#ifdef __cplusplus
extern "C" {{
#endif
@#ifdef __cplusplus
}}
#endif
#endif
"""
_FIXED_SOURCE = """\
#include "{header}"
#if (-1 >> 1) != -1
#error
#endif
@"""
_FLOAT_SOURCE = """\
#include "{header}"
#include <float.h>
#include <stdbool.h>
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error
#endif
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error
#endif
#if defined(FLT_EVAL_METHOD) && (FLT_EVAL_METHOD != 0) && (FLT_EVAL_METHOD != 16)
#error
#endif
#if {digits}
#error
#endif
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif
#if defined(__clang__) && (__clang_major__ >= 13)
#pragma clang fp reassociate(off)
#endif
@"""


def preprocess(
    files: Mapping[str, str], names: Names, numbers: Format, macros: Collection[str]
) -> tuple[str, str, dict[str, str]]:
    """The header's code, the source's, and the text of each macro."""
    if files.keys() != {names.header, names.source}:
        raise CodeFault(f"the files are not {names.header} and {names.source}")
    digits = "FLT_MANT_DIG != 24" if numbers.width == 32 else "DBL_MANT_DIG != 53"
    definitions, header = _gaps(files[names.header], _HEADER.format(guard=names.guard))
    frame = _FIXED_SOURCE if numbers is FIXED else _FLOAT_SOURCE
    (source,) = _gaps(files[names.source], frame.format(header=names.header, digits=digits))
    defined = _DEFINITION.findall(definitions)
    if _DEFINITION.sub("", definitions) or sorted(name for name, _ in defined) != sorted(macros):
        raise CodeFault("the header's macros are not the exported constants")
    expansions = dict(defined)

    def expanded(code: str) -> str:
        if stray := re.search(f"""[#"'$]|{names.guard}\\b""", code):
            raise CodeFault(f"`{stray[0]}` is not allowed among the code")
        return _TOKEN.sub(lambda token: expansions.get(token[0], token[0]), code)

    return expanded(header), expanded(source), expansions


def _gaps(text: str, frame: str) -> tuple[str, ...]:
    """The text that stands at each `@` of the frame."""
    if odd := _UNMODELLED.search(text):
        raise CodeFault(f"{odd[0]!r} is not allowed, even in a comment")
    lines = (" ".join(line.split()) for line in _COMMENT.sub(_blanked, text).split("\n"))
    plain = "".join(re.sub('^#error "[^"]*"$', "#error", line) + "\n" for line in lines if line)
    if not (found := re.fullmatch(r"((?:.*\n)*?)".join(map(re.escape, frame.split("@"))), plain)):
        raise CodeFault("the preprocessor lines are not the fixed ones")
    return found.groups()


def _blanked(found: re.Match[str]) -> str:
    if found[0] == "//":
        raise CodeFault("`//` comments are not allowed")
    return " " if found[0].startswith("/") else found[0]
