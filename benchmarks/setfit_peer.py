"""SetFit, as a script for an environment of its own. It imports nothing from this project."""

import argparse
import csv
import json
import statistics
import tempfile
import time
from pathlib import Path

import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

# Pairs drawn for each row. The paper uses 20, which takes nearly seven times as long.
ITERATIONS = 3


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def train(encoder: str, rows: Path, folder: Path) -> dict[str, float]:
    data = Dataset.from_list(_read(rows))
    started = time.process_time()
    model = SetFitModel.from_pretrained(encoder)
    with tempfile.TemporaryDirectory() as scratch:
        settings = TrainingArguments(
            scratch, num_iterations=ITERATIONS, save_strategy="no", report_to="none"
        )
        Trainer(model=model, args=settings, train_dataset=data).train()
    model.save_pretrained(folder)
    return {"seconds": time.process_time() - started}


def score(rows: Path, folder: Path) -> dict[str, float]:
    data = _read(rows)
    answers = SetFitModel.from_pretrained(str(folder)).predict([row["text"] for row in data])
    right = [str(answer) == row["label"] for answer, row in zip(answers, data, strict=True)]
    return {"accuracy": statistics.mean(right)}


def speed(rows: Path, folder: Path, singles: int) -> dict[str, float]:
    model, texts = SetFitModel.from_pretrained(str(folder)), [row["text"] for row in _read(rows)]

    def seconds(batch: list[str]) -> float:
        started = time.process_time()
        model.predict_proba(batch, show_progress_bar=False)
        return time.process_time() - started

    seconds(texts[:32])
    return {
        "texts_a_second": len(texts) / seconds(texts),
        "single_seconds": statistics.median(seconds([text]) for text in texts[:singles]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["train", "score", "speed"])
    parser.add_argument("rows", type=Path, help="a CSV file with the columns text and label")
    parser.add_argument("folder", type=Path, help="for the model, and for the result as JOB.json")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--singles", type=int, default=200, help="texts to time one at a time")
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.job == "train":
        result = train(args.encoder, args.rows, args.folder)
    elif args.job == "score":
        result = score(args.rows, args.folder)
    else:
        result = speed(args.rows, args.folder, args.singles)
    (args.folder / f"{args.job}.json").write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main()
