"""Random changes to a text, most of which leave it well-formed."""

import json
import re

_TOKEN = re.compile(r"\d[\w.]*(?:(?<=e)[-+]\d+f?)?|(?:\w|->|\.(?=\w))+|[-+*/<>=!&|]+|\S")
_OPERATORS = "+ - * / // % << >> & | ^ && || and or < <= > >= == != = |= += , is".split()  # noqa: SIM905
_NUMBERS = """0 1 2 31 32 255 256 65535 32768 1073741823 1073741824 2147483648 010 0x10 1_0 0u 1u
    255u 4294967295u 0x80000000u 0.0f 1.0f 1e-45f 1e39f 0.5 1e999 True""".split()  # noqa: SIM905
_TYPES = "float double int bool int8_t uint8_t int16_t uint16_t int32_t uint32_t uint64_t".split()  # noqa: SIM905
_WRAPPERS = "({})", "-{}", "- -{}", "+{}", "!{}", "~{}", "not {}", "int({})", "(int32_t){}", "{}[0]"
_ODD = [*"\0\t\n\r\f\x1a\x85\ufeff\u2028\\\"'`#@$;:,.()[]{}?*-=e9", "/*", "*/", "<%", "9" * 5000]
_WORDS = ["", ".", "..", "a\0b", "\ud800", "x" * 5000, "fixed", "micropython", "size", "smooth"]
_VALUES = [None, True, 0, -1, 2, 10**7, 10**400, 1e-300, 2**-16, 0.5, 1e308, -1e308, [], {}, [0, 1]]
_SPARE = {
    "c": ["{type} spare = {value};", "if ({value}) {{ }}", "{word} = {value};", "return {value};"],
    "py": ["spare = {value}", "if {value}: spare = 0", "{word} = {value}", "return {value}"],
}


def mutated(text, rng, language=None):
    """One to three changes. With a language, "c" or "py", statements are made up too."""
    changes = [_swap_token] * 4 + [_wrap_token, _drop_brackets, _move_line, _spoil]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if language and rng.random() < 0.35:
            text = _add_statement(text, rng, language)
        elif text.strip():
            text = rng.choice(changes)(text, rng)
    return text


def mutated_json(text, rng):
    """One entry, at any depth, is dropped, renamed or given another value."""
    parent = document = json.loads(text)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85):
            break
        parent = parent[key]
    if rng.random() < 0.8:
        parent[key] = rng.choice(_WORDS if rng.random() < 0.4 else _VALUES)
    elif (value := parent.pop(key)) and isinstance(parent, dict):
        parent[rng.choice(_WORDS)] = value
    return json.dumps(document)


def _spliced(match, new):
    return match.string[: match.start()] + new + match.string[match.end() :]


def _word_near(text, place, rng):
    words = re.findall(r"[A-Za-z_](?:\w|->|\.(?=\w))*", text[max(place - 300, 0) : place + 50])
    return rng.choice(words or ["x"])


def _swap_token(text, rng):
    token = rng.choice(list(_TOKEN.finditer(text)))
    for kind in _OPERATORS, _TYPES:
        if token[0] in kind:
            return _spliced(token, rng.choice(kind))
    is_number = token[0][0].isdigit() or rng.random() < 0.2
    return _spliced(
        token, rng.choice(_NUMBERS) if is_number else _word_near(text, token.end(), rng)
    )


def _wrap_token(text, rng):
    token = rng.choice(list(_TOKEN.finditer(text)))
    return _spliced(token, rng.choice(_WRAPPERS).format(token[0]))


def _drop_brackets(text, rng):
    pairs = list(re.finditer(r"(?<!\w)\(((?:[^()]|\([^()]*\))*)\)", text))
    return _spliced(pair := rng.choice(pairs), pair[1]) if pairs else text


def _move_line(text, rng):
    """Or copy it, or drop it."""
    lines = text.splitlines(keepends=True)
    place = rng.randrange(len(lines))
    line = lines.pop(place) if rng.random() < 0.6 else lines[place]
    lines.insert(max(place + rng.randint(-4, 4), 0), line * (rng.random() < 0.8))
    return "".join(lines)


def _spoil(text, rng):
    place = rng.randrange(len(text))
    return text[:place] + rng.choice(_ODD) + text[place + rng.choice([0, 0, 1, 9, len(text)]) :]


def _add_statement(text, rng, language):
    if not (indents := list(re.finditer(r"(?m)^ +(?=\w)", text))):
        return text
    indent = rng.choice(indents)
    operands = re.findall(r"(?<=[-+*=(] )[A-Za-z_][\w.>-]*\b(?!\()", text[: indent.start()])[-8:]

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(operands if operands and rng.random() < 0.7 else _NUMBERS)
        a, b, c = (value(depth - 1) for _ in range(3))
        choice = f"({a} < {b} ? {c} : {a})" if language == "c" else f"({c} if {a} < {b} else {a})"
        operation = f"({a} {rng.choice(_OPERATORS[:10])} {b})"
        return rng.choice([operation] * 3 + [choice, rng.choice(_WRAPPERS).format(a)])

    statement = rng.choice(_SPARE[language]).format(
        type=rng.choice(_TYPES + re.findall(r"\b(float|int32_t) \w+ =", text)),
        word=_word_near(text, indent.end(), rng),
        value=value(rng.randint(1, 2)),
    )
    return _spliced(indent, f"{indent[0]}{statement}\n{indent[0]}")
