"""From what a user names, whether a file, a folder or a Hub dataset, to the reader for it."""

import re
from collections.abc import Iterator
from pathlib import Path

lazy from datasets import Dataset  # it takes a second to import, and most files do without it

from modeling_wordgraph.corpus import table_files
from modeling_wordgraph.corpus.documents import Document, Source
from modeling_wordgraph.corpus.files import file_kind, read_lines
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.tables import arrow_table, open_table
from modeling_wordgraph.corpus.text_files import open_text
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import REPO_ID
from modeling_wordgraph.syntax.conllu import parse_blocks
lazy from modeling_wordgraph.corpus.hub_datasets import HubDataset, fetch

TREEBANK_KINDS = (".conllu", ".conll", ".conllup")
TABLES = {
    ".csv": table_files.delimited_table,
    ".tsv": table_files.delimited_table,
    ".xlsx": table_files.excel_table,
    ".json": table_files.json_table,
    ".jsonl": table_files.json_table,
    ".parquet": table_files.parquet_table,
}
KINDS = (*TREEBANK_KINDS, ".txt", *TABLES)
HUB_ID = re.compile(rf"({REPO_ID})(?::([\w.-]*))?(?::([\w.-]+))?")  # owner/name[:config[:split]]
NOT_DATA = ("readme", "license", "licence", "changelog")


def find(name: str | Path, options: ReadOptions, output: Path | None) -> tuple[list[Path | Dataset], list[Path]]:
    """What there is to read under `name`, and the files of a folder that are passed over."""
    path = Path(name)
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = {file: _is_data(file, options, output) for file in sorted(filter(Path.is_file, visible))}
        if not any(files.values()):
            raise InputError(f"{name}: the folder has no file to read; the known kinds are {', '.join(KINDS)}")
        return [file for file in files if files[file]], [file for file in files if not files[file]]
    if path.exists():
        return [path], []
    if file_kind(path) not in KINDS and (match := HUB_ID.fullmatch(str(name))):
        fetched = fetch(HubDataset(repo_id=match[1], config=match[2] or None, split=match[3] or "train"))
        return [*fetched] if isinstance(fetched, list) else [fetched], []
    raise InputError(f"{name}: no such file or folder")


def _is_data(file: Path, options: ReadOptions, output: Path | None) -> bool:
    return (
        file_kind(file) in KINDS
        and file.name.lower().partition(".")[0] not in NOT_DATA
        and not file.name.startswith("~$")  # Excel's lock on an open file
        and not (output and output.exists() and file.samefile(output))
        and not (file_kind(file) == ".json" and table_files.is_one_json_object(file, options.encoding))
    )


def open_source(part: Path | Dataset, name: str, options: ReadOptions) -> Source:
    """The one place that chooses a reader. `name` is what the user called a dataset."""
    if not isinstance(part, Path):
        table = part.with_format("arrow")
        schema = part.features.arrow_schema
        return open_table(arrow_table(name, schema, lambda columns: table.select_columns(columns).iter(1000)), options)
    kind = file_kind(part)
    if kind in TREEBANK_KINDS:
        return Source(name=str(part), documents=lambda: _trees(part, options), is_treebank=True)
    if not part.is_file() and (kind in TABLES or not options.layout):
        raise InputError(f"{part}: a pipe can be read only as text, with --lines or --paragraphs")
    if kind in TABLES:
        return open_table(TABLES[kind](part, options), options)
    if kind == ".txt" or options.layout:
        return open_text(part, options)
    raise InputError(
        f"{part}: the name must end in one of {', '.join(KINDS)}, with or without .gz; "
        "--lines or --paragraphs reads any other file as text"
    )


def _trees(path: Path, options: ReadOptions) -> Iterator[Document]:
    blocks = parse_blocks(read_lines(path, options.encoding), str(path), options.need_trees)
    return (Document(place=f"{path}:{block.start}", block=block) for block in blocks)
