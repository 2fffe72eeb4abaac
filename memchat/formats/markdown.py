"""Splits Markdown into notes, each prefixed with its headings and parent list items."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.tree import SyntaxTreeNode

from memchat.formats.text_lines import SENTENCE_END, split_notes

MAX_LABEL_CHARACTERS = 100

_MAX_SETEXT_WORDS = 4
_LIST_TYPES = ("bullet_list", "ordered_list")
_TAG_NAMES = "|".join([*block_names, *"a b br em font i img kbd mark span strong u".split()])
_HTML_MARKUP = re.compile(rf"(?is)<!--.*?-->|</?(?:{_TAG_NAMES})(?:\s[^<>]*=[^<>]*)?\s*/?>")
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")

# In notes, an indented line is not code, "[wifi]: secret" is not a link definition, and a
# backslash is part of a path or password.
_PARSER = (
    MarkdownIt("commonmark", {"maxNesting": 100})
    .enable("table")
    .disable(["code", "reference", "escape"])
)


def split_markdown(text: str) -> Iterator[str]:
    root = SyntaxTreeNode(_PARSER.parse(text))
    return _NoteSplitter(text.split("\n")).split_blocks(root.children)


class _NoteSplitter:
    def __init__(self, source_lines: list[str]) -> None:
        self._source_lines = source_lines

    def split_blocks(self, blocks: Sequence[SyntaxTreeNode]) -> Iterator[str]:
        index = 0
        while index < len(blocks):
            block = blocks[index]
            index += 1
            if level := _get_heading_level(block):
                following = (blocks[position] for position in range(index, len(blocks)))
                section = _take_section(following, level)
                index += len(section)
                label = _render_inline(block.children[0].content)
                yield from _apply_label(label, self.split_blocks(section))
                continue
            notes = list(self._split_block(block))
            has_list_next = index < len(blocks) and blocks[index].type in _LIST_TYPES
            if notes and has_list_next and _is_list_label(block, notes[-1]):
                yield from notes[:-1]
                yield from _apply_label(notes[-1], self._split_block(blocks[index]))
                index += 1
            else:
                yield from notes

    def _split_block(self, block: SyntaxTreeNode) -> Iterator[str]:
        match block.type:
            case "paragraph" | "heading":
                yield from filter(None, map(_render_inline, self._split_paragraph(block)))
            case "fence":
                yield from filter(None, map(str.strip, block.content.split("\n")))
            case "html_block":
                yield from split_notes(_HTML_MARKUP.sub(" ", block.content).split("\n"))
            case "table":
                yield from self._split_table(block)
            case "list_item":
                # The number can be content, as in the date "3. März".
                number = f"{block.info}{block.markup} " if block.info else ""
                notes = list(self.split_blocks(block.children)) or [""]
                yield from filter(None, [(number + notes[0]).strip(), *notes[1:]])
            case _:
                yield from self.split_blocks(block.children)

    def _split_paragraph(self, block: SyntaxTreeNode) -> Iterator[str]:
        inline = block.children[0]
        assert inline.map is not None
        lines: list[str] = []
        for line_index, line in enumerate(inline.content.split("\n"), inline.map[0]):
            if lines and _is_in_list_item(block) and self._source_lines[line_index][:1].isspace():
                lines[-1] += f" {line.strip()}"
            else:
                lines.append(line)
        return split_notes(lines)

    def _split_table(self, table: SyntaxTreeNode) -> Iterator[str]:
        header, *rows = (row for section in table.children for row in section.children)
        names = _render_cells(header)
        if not rows:
            yield ", ".join(filter(None, names))
        for row in rows:
            assert row.map is not None
            line = self._source_lines[row.map[0]].strip(" |")
            if len(_CELL_SEPARATOR.findall(line)) >= len(names):
                yield line  # the parser discards the cells beyond the header's
            elif any(cells := _render_cells(row)):
                pairs = zip(names, cells, strict=True)
                yield ", ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)


def _get_heading_level(block: SyntaxTreeNode) -> int | None:
    if block.type != "heading":
        return None
    text = block.children[0].content
    is_prose = "\n" in text or len(text.split()) > _MAX_SETEXT_WORDS or SENTENCE_END.search(text)
    # CommonMark makes a heading of any paragraph directly above "---", even if a rule was meant.
    return None if block.markup == "-" and is_prose else int(block.tag[1])


def _take_section(blocks: Iterator[SyntaxTreeNode], level: int) -> list[SyntaxTreeNode]:
    return list(takewhile(lambda block: (_get_heading_level(block) or 7) > level, blocks))


def _is_in_list_item(block: SyntaxTreeNode) -> bool:
    return block.parent is not None and block.parent.type == "list_item"


def _is_list_label(block: SyntaxTreeNode, text: str) -> bool:
    """Whether the paragraph introduces the list after it: a parent item, "Label:" or **Label**."""
    if block.type != "paragraph":
        return False
    is_bold = re.fullmatch(r"\*\*[^*]+\*\*", block.children[0].content)
    return _is_in_list_item(block) or text.endswith(":") or bool(is_bold)


def _apply_label(label: str, notes: Iterator[str]) -> list[str]:
    """Prefix `notes` with `label`. A label that is long, or has no notes, is a note itself."""
    if not label:
        return list(notes)
    if len(label) > MAX_LABEL_CHARACTERS:
        return [label, *notes]
    return [f"{label.removesuffix(':')}: {note}" for note in notes] or [label]


def _render_cells(row: SyntaxTreeNode) -> list[str]:
    return [_render_inline(cell.children[0].content) for cell in row.children]


def _render_inline(text: str) -> str:
    (inline,) = SyntaxTreeNode(_PARSER.parseInline(text)).children
    return _render_children(inline).strip()


def _render_children(parent: SyntaxTreeNode) -> str:
    nodes = parent.children
    output = ""
    for index, node in enumerate(nodes):
        text = _render_children(node) if node.children else node.content
        match node.type:
            case "softbreak" | "hardbreak":
                text = " "
            case "html_inline" if _HTML_MARKUP.fullmatch(text):
                text = " " if text.lower().startswith("<br") else ""
            case "link" if node.markup != "autolink" and node.attrs["href"] != text:
                text = f"{text} ({node.attrs['href']})"
            case "em" | "strong":
                following = nodes[index + 1].content if index + 1 < len(nodes) else ""
                if output[-1:].isalnum() or following[:1].isalnum():  # as in a password or 2*3*4
                    text = f"{node.markup}{text}{node.markup}"
        output += text
    return output
