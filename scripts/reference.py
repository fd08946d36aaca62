"""Write docs/reference/ and the JSON Schema of kijun.toml from the code.

Run `python scripts/reference.py` after changing a command, a key or a public name.
"""

import ast
import inspect
import json
import re
import textwrap
from dataclasses import is_dataclass
from pathlib import Path

import click
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

import kijun
from kijun.cli import kijun as command_line
from kijun.records.config import Config
from kijun.render.figures import listed

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by scripts/reference.py. Edit the code, then run it again. -->"
INTERNAL = ("blocks", "junit_steps", "model_post_init")  # only writers and pydantic call these


def generated():
    """Each file's path and text."""
    schema = Config.model_json_schema(schema_generator=ForToml)
    pages = {"commands": commands(), "config": config(schema), "python": python()}
    return {ROOT / "src/kijun/kijun.schema.json": json.dumps(schema, indent=2) + "\n"} | {
        ROOT / f"docs/reference/{name}.md": "\n\n".join([NOTICE, *filter(None, parts)]) + "\n"
        for name, parts in pages.items()
    }


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ((cell.replace("|", r"\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if rows else ""


class ForToml(GenerateJsonSchema):
    """Draft 7, which editors know best, and without null, which TOML lacks."""

    def generate(self, schema, mode="validation"):
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            **super().generate(schema, mode),
            "title": "kijun.toml",
        }

    def nullable_schema(self, schema):
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema):
        if isinstance(schema.get("default"), BaseModel | None):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def tuple_schema(self, schema):
        found = super().tuple_schema(schema)
        return found | {"items": found.pop("prefixItems")[0]} if "prefixItems" in found else found

    def tagged_union_schema(self, schema):
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema):
        return False


def config(schema):
    yield "# Keys of kijun.toml"
    yield (
        "An unknown key is refused. Paths start from the project's folder. `kijun schema` prints "
        "the same as a JSON Schema, [for your editor](../install.md#editors)."
    )
    tables = {key: _table_of(schema, entry) for key, entry in schema["properties"].items()}
    yield _keys(schema, schema, skip=[key for key, found in tables.items() if found])
    for key, entry in schema["properties"].items():
        if found := tables[key]:
            yield f"## `[{key}{'' if '$ref' in entry else '.NAME'}]`"
            yield entry["description"]
            yield from (
                _checks(schema, found["oneOf"]) if "oneOf" in found else [_keys(schema, found)]
            )


def _table_of(schema, entry):
    """The definition of the TOML table, or tables, that a key holds. None for a plain value."""
    entry = entry.get("additionalProperties", entry)
    if isinstance(entry, dict) and "oneOf" in entry:
        return entry
    found = isinstance(entry, dict) and schema["$defs"].get(entry.get("$ref", "").split("/")[-1])
    return found if found and "properties" in found else None


def _checks(schema, kinds):
    kinds = [_table_of(schema, kind) for kind in kinds]
    shared = set.intersection(*(set(kind["properties"]) for kind in kinds))
    yield "Each has a `type` from those below, and may have:"
    yield _keys(schema, kinds[0], skip=set(kinds[0]["properties"]) - shared | {"type"})
    for kind in kinds:
        named = kind["properties"]["type"]
        yield "### " + ", ".join(f"`{name}`" for name in named.get("enum") or [named["const"]])
        yield named["description"]
        yield _keys(schema, kind, skip=shared)


def _keys(schema, definition, skip=()):
    def rows(definition, prefix):
        for key, entry in definition["properties"].items():
            if key in skip:
                continue
            default = "required" if key in definition.get("required", ()) else ""
            if entry.get("default", []) not in ([], {}):
                default = f"`{json.dumps(entry['default'])}`"
            yield f"`{prefix}{key}`", _kind(entry), default, entry["description"]
            if inner := _table_of(schema, entry):
                yield from rows(inner, f"{key}.")

    return table(["Key", "Value", "Default", "Meaning"], list(rows(definition, "")))


_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def _kind(entry):
    if "enum" in entry:
        return ", ".join(f"`{json.dumps(value)}`" for value in entry["enum"])
    if "anyOf" in entry:
        return " or ".join(map(_kind, entry["anyOf"]))
    match entry.get("type", "object"):
        case "array":
            return f"list of {_kind(entry['items'])}"
        case "object":
            return "table"
        case list(names):
            return " or ".join(names)
        case name:
            bounds = [f"{sign} {entry[key]}" for key, sign in _BOUNDS.items() if key in entry]
            return f"{name} {', '.join(bounds)}".strip()


def commands():
    every = list(_commands(click.Context(command_line, info_name="kijun")))[1:]
    leaves = [context for context in every if not isinstance(context.command, click.Group)]
    yield "# Commands"
    yield (
        "The project is the nearest folder upward that holds `kijun.toml`. A report goes to "
        "standard output, and progress to standard error. Bad input or a crash exits 2, and "
        "Ctrl-C 130. Every command takes `--lang en` or `--lang ja`."
    )
    yield table(["Command", "Job"], [_summary(context) for context in leaves])
    shared = _shared(leaves)
    for title, options in shared.items():
        yield f"## {title.capitalize()} options"
        yield _options(options)
    for context in every:
        own = dict(_help_records(context))
        taken = [title for title, options in shared.items() if options.items() <= own.items()]
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        yield f"## {context.command_path}"
        yield f"```text\n{usage}\n```"
        yield context.command.help
        yield _options({k: v for k, v in own.items() if not any(k in shared[t] for t in taken)})
        links = [f"[{title}](#{title}-options)" for title in taken]
        yield links and f"It also takes the {listed(links)} options."


def _commands(context):
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from _commands(click.Context(command, context, name))


def _summary(context):
    path = context.command_path
    return f"[`{path}`](#{path.replace(' ', '-')})", context.command.help.partition("\n\n")[0]


def _shared(contexts):
    """The options that many commands have, as `score` words them."""
    score = dict(_help_records(next(c for c in contexts if c.info_name == "score")))
    groups = {
        "report": ("--format", "--output", "--excerpts"),
        "table": ("--column", "--where", "--encoding", "--sheet", "--date-order"),
        "spending": ("--dry-run", "--max-calls"),
    }
    return {
        title: {option: text for option, text in score.items() if option.split()[0] in flags}
        for title, flags in groups.items()
    }


def _help_records(context):
    return [
        p.get_help_record(context) for p in context.command.params if isinstance(p, click.Option)
    ]


def _options(options):
    rows = [(f"`{option}`", " ".join(text.split())) for option, text in options.items()]
    return table(["Option", "Effect"], rows)


def python():
    public = {name: getattr(kijun, name) for name in kijun.__all__}
    yield "# Python names"
    yield (
        "[Python](../python.md) shows them in use. A `Source` is a path, a pandas or Polars "
        "frame, or a list of dicts; where a command takes a stored run, it is also that run's name."
    )
    for name, thing in sorted(public.items(), key=lambda item: inspect.isclass(item[1])):
        yield f"## kijun.{name}"
        yield from _class(name, thing) if inspect.isclass(thing) else _function(name, thing)


def _source(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _function(name, function, bound=False):
    """The signature is as the source spells it, which is the same on every Python."""
    node = _source(function)
    node.args.args = node.args.args[bound:]
    given = re.sub(
        r"=(_?[A-Z][A-Z_]+)\b", lambda m: _default(function, m[1]), ast.unparse(node.args)
    )
    signature = f"{name}({given}) -> {ast.unparse(node.returns)}"
    unbroken = re.sub(r"(?<!,) |(?<=,) (?!\*|\w+:)", "\0", signature)
    lines = textwrap.wrap(unbroken, 96, subsequent_indent="    ", break_long_words=False)
    yield "```py\n{}\n```".format("\n".join(lines).replace("\0", " "))
    yield ast.get_docstring(node)


def _default(function, constant):
    value = inspect.unwrap(function).__globals__[constant]
    return f"={type(value).__name__}()" if is_dataclass(value) else f"={value!r}"


def _class(name, cls):
    node = _source(cls)
    yield ast.get_docstring(node)
    lines = textwrap.dedent(inspect.getsource(cls)).splitlines()
    fields = [
        lines[n.lineno - 1 : n.end_lineno]
        for n in node.body
        if isinstance(n, ast.AnnAssign) and not n.target.id.startswith("_")
    ]
    bases = ", ".join(base.__name__ for base in cls.__bases__ if base.__name__ in kijun.__all__)
    if fields:
        body = "\n".join(line for field in fields for line in field)
        yield f"```py\nclass {name}{bases and f'({bases})'}:\n{body}\n```"
    for key, member in vars(cls).items():
        if key.startswith("_") or key in INTERNAL:
            continue
        if isinstance(member, property) and member.__doc__:
            yield f"### {name}.{key}"
            yield inspect.getdoc(member)
        elif inspect.isfunction(member):
            yield f"### {name}.{key}"
            yield from _function(key, member, bound=True)


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
