"""The public names of the Rust library, read from its source with tree-sitter. Rustdoc's JSON would need a nightly compiler."""

import functools
import itertools
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Parser

CRATES = Path(__file__).parents[2] / "crates"
PARSER = Parser(Language(tree_sitter_rust.language()))
PREAMBLE = ("attribute_item", "line_comment")


@functools.cache
def items_of(path):
    return PARSER.parse(path.read_bytes()).root_node.named_children


def field(node, name):
    return node.child_by_field_name(name)


def spelled(text):
    return " ".join(text.decode().split())


def is_public(node):
    return any(child.type == "visibility_modifier" and child.text == b"pub" for child in node.children)


def is_hidden(node):
    while (node := node.prev_named_sibling) and node.type in PREAMBLE:
        if node.text == b"#[doc(hidden)]":
            return True
    return False


def signature(member):
    """A variant's name, a field with its type, or a function up to its body."""
    if member.type == "enum_variant":
        return spelled(field(member, "name").text)
    head = member.text
    if body := field(member, "body"):
        head = head[: body.start_byte - member.start_byte]
    return spelled(head).removeprefix("pub ").removesuffix(";")


def members(item):
    """The name of the type that an item defines or implements, with each member that its documentation shows."""
    match item.type:
        case "struct_item" | "enum_item" | "trait_item" if is_public(item):
            name = field(item, "name")
        case "impl_item" if not field(item, "trait"):
            name = field(item, "type")
            name = field(name, "type") if name.type == "generic_type" else name
        case _:
            return
    body = field(item, "body")
    for member in body.named_children if body else ():
        is_shown = is_public(member) or item.type in ("enum_item", "trait_item")
        if is_shown and member.type not in PREAMBLE and not is_hidden(member):
            yield spelled(name.text), signature(member)


def choices(item):
    """The same for the enum that `choice! { Name { Variant, … } }` defines."""
    if item.type == "macro_invocation" and field(item, "macro").text == b"choice":
        *_, name, variants = item.children[-1].named_children
        for variant in variants.named_children:
            if variant.type == "identifier":
                yield spelled(name.text), spelled(variant.text)


def exported(declaration):
    """The names in a `pub use`, and the files in which they may be defined."""
    argument = field(declaration, "argument")
    listed = field(argument, "list")
    names = [spelled(name.text) for name in (listed.named_children if listed else [field(argument, "name")])]
    root, module, *_ = [*spelled(field(argument, "path").text).split("::"), ""]
    source = CRATES / (root.removeprefix("harmonium_") if root.startswith("harmonium_") else "harmonium") / "src"
    return names, [path for path in source.rglob("*.rs") if path.relative_to(source).parts[0].startswith(module)]


def names():
    for item in filter(is_public, items_of(CRATES / "harmonium/src/lib.rs")):
        if item.type == "function_item":
            yield spelled(field(item, "name").text)
        elif item.type == "use_declaration":
            types, paths = exported(item)
            yield from types
            for own in itertools.chain.from_iterable(map(items_of, paths)):
                yield from (f"{name}::{member}" for name, member in (*members(own), *choices(own)) if name in types)
