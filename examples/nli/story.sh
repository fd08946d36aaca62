#!/usr/bin/env bash
# Calibrate, lock and gate with a real judge. Stops at the first unexpected exit code.
#
#   story.sh DATA PROJECT
#
# DATA holds outputs.jsonl and labels.jsonl. PROJECT is a new folder to work in.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
data=$(cd "${1:?Give the folder of the data.}" && pwd)
mkdir "${2:?Give a new folder to work in.}"
cd "$2"
cp "$here/judge.py" "$here/kijun.toml" .

expect() {
    local wanted=$1 code=0
    shift
    printf '\n$ %s\n' "$*"
    "$@" || code=$?
    [ "$code" = "$wanted" ] || { echo "Expected exit $wanted, got $code." >&2; exit 1; }
}

expect 0 kijun add outputs "$data/outputs.jsonl" --run baseline
expect 0 kijun add labels "$data/labels.jsonl" --run baseline --sample random

# The judge sits right at the default limit, so another sample may give another verdict.
printf '\n$ kijun calibrate\n'
kijun calibrate || echo "Exit $?."

sed 's/^max_false_accept = .*/max_false_accept = 0.25/' "$here/kijun.toml" > kijun.toml
expect 0 kijun lock --baseline baseline

python "$here/edit.py" tidy "$data/outputs.jsonl" > tidied.jsonl
expect 0 kijun gate tidied.jsonl

python "$here/edit.py" embellish "$data/outputs.jsonl" > embellished.jsonl
expect 1 kijun gate embellished.jsonl

# The same outputs, contract and code, but the judge now reads only 32 tokens.
expect 3 env NLI_MAX_TOKENS=32 kijun gate evals/baseline.jsonl
