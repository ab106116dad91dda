#!/usr/bin/env bash
# Install the last commit as a user would, with only the required dependencies, and use it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone -q "$root" clone
python3 -m venv env
export PATH="$scratch/env/bin:$PATH" OMP_NUM_THREADS=1
pip wheel -q --no-deps -w wheels ./clone
cp clone/assets/support.jsonl clone/constraints.txt .
rm -rf clone

for source in wheels/*.whl "git+file://$root"; do
  echo "=== $source"
  rm -rf model model.report.html configs
  pip install -q -c constraints.txt "$source"
  spacy-uq train support.jsonl -o model 2>&1 | tee train.log
  grep -q "Chose the pretrained encoder" train.log
  echo "I was charged twice" | spacy-uq predict model -
  spacy-uq configs && test -s configs/paper/uanet.cfg
  python -c 'import spacy; assert spacy.load("model")("I was charged twice")._.confidence > 0'
  pip uninstall -qy spacy-uq
done

echo "=== a packaged model"
pip install -q -c constraints.txt wheels/*.whl build
mkdir packages
python -m spacy package model packages --name support --build wheel >/dev/null
pip install -q packages/*/dist/*.whl
python -c 'import spacy; assert spacy.load("en_support")("I was charged twice")._.confidence > 0'
for needs_the_extra in "--ray" "-o results.parquet"; do
  # shellcheck disable=SC2086
  message=$(spacy-uq predict en_support support.jsonl $needs_the_extra 2>&1 || true)
  grep "'ray' extra" <<<"$message"
done
echo "The package installs and works."
