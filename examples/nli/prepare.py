"""Turn a random 1,000 rows of one of BEGIN's TSV files into outputs and labels.

python prepare.py begin_test_wow.tsv FOLDER
"""

import sys
from pathlib import Path

import polars as pl

source, folder = map(Path, sys.argv[1:])
rows = pl.read_csv(source, separator="\t", quote_char=None, infer_schema=False)
rows = rows.with_row_index("id").sample(min(1000, rows.height), seed=0)
folder.mkdir(parents=True, exist_ok=True)
rows.select(
    "id", system="model_name", input="message", context="knowledge", output="response"
).write_ndjson(folder / "outputs.jsonl")
rows.select("id", label=pl.col("begin_label") == "Fully attributable").write_ndjson(
    folder / "labels.jsonl"
)
