title: "spacy-uq"
description: "Train classifiers and entity recognisers that say how far to trust each prediction. scripts/README.md explains the workflows."

vars:
  gpu: -1
  # For the `all` workflow: the share of answers that the demo promises to get right
  precision: 0.8
  # For the `public` workflow
  corpus: "clinc150"
  config: "textcat"
  # A folder with a subfolder for each corpus. Empty: download, where the corpus allows it.
  data_dir: ""
  # A spaCy pipeline whose static vectors to use, such as en_core_web_lg
  vectors: null
  # For the `gpu` workflow. A training batch counts texts for a classifier, and else words.
  gpu_training_batch: 256
  gpu_prediction_batch: 1024
  mixed_precision: true
  # For the benchmarks that use static vectors, and the `teach` workflow
  benchmark_vectors: "en_core_web_lg"
  # For the `teach` workflow: the large model, and the share of the words that it reads
  teacher: "hf:dslim/bert-base-NER"
  teacher_budget: 0.33
  student_steps: 12000
  version: "0.1.0"

directories: ["corpus", "training", "metrics", "packages"]

workflows:
  all: [check-device, convert, train-textcat, train-ner, evaluate, promise, show]
  public: [check-device, convert-public, train-public, evaluate-public]
  gpu: [check-device, convert-public, train-gpu]
  teach: [check-device, convert-lessons, train-draft, make-teacher, train-student]
  comparison: [check-device, compare-modes, uncertainty-sources]
  ablations: [check-device, ablate]

commands:
  - name: check-device
    help: "Stop if the gpu variable names a GPU that cannot be used"
    script:
      - "python -m scripts.check_device ${vars.gpu}"

  - name: convert
    help: "Split the support-desk messages and save them in spaCy's format"
    script:
      - "python -m scripts.corpora assets corpus/assets --data-dir ."
    deps: ["assets/support.jsonl", "scripts/corpora.py"]
    outputs: ["corpus/assets"]

  - name: train-textcat
    help: "Train uq_textcat on the support-desk intents"
    script:
      - "python -m scripts.check_device ${vars.gpu}"
      - "python -m spacy train configs/textcat.cfg -o training/textcat --gpu-id ${vars.gpu} --paths.train corpus/assets/train.spacy --paths.dev corpus/assets/dev.spacy --paths.vectors ${vars.vectors} --training.max_steps 200 --training.eval_frequency 100"
      - "python -m scripts.drop_words training/textcat"
    deps: ["configs/textcat.cfg", "scripts/drop_words.py", "corpus/assets"]
    outputs: ["training/textcat/model-best"]

  - name: train-ner
    help: "Train uanet_ner on the support-desk entities"
    script:
      - "python -m scripts.check_device ${vars.gpu}"
      - "python -m spacy train configs/ner.cfg -o training/ner --gpu-id ${vars.gpu} --paths.train corpus/assets/train.spacy --paths.dev corpus/assets/dev.spacy --paths.vectors ${vars.vectors} --training.max_steps 300 --training.eval_frequency 100"
      - "python -m scripts.drop_words training/ner"
    deps: ["configs/ner.cfg", "scripts/drop_words.py", "corpus/assets"]
    outputs: ["training/ner/model-best"]

  - name: evaluate
    help: "Score both models on the held-out messages"
    script:
      - "python -m spacy_uq evaluate training/textcat/model-best corpus/assets/test.spacy --json metrics/textcat.json --force --gpu ${vars.gpu}"
      - "python -m spacy_uq evaluate training/ner/model-best corpus/assets/test.spacy --json metrics/ner.json --force --gpu ${vars.gpu}"
    deps: ["training/textcat/model-best", "training/ner/model-best", "corpus/assets"]
    outputs: ["metrics/textcat.json", "metrics/ner.json"]

  - name: promise
    help: "Fit a classifier that suits so few labels, and calibrate it to a promised precision"
    script:
      - "python -m spacy_uq train corpus/assets/train.spacy corpus/assets/dev.spacy -o training/promised --task textcat --encoder none --precision ${vars.precision} --force"
    deps: ["corpus/assets"]
    outputs: ["training/promised"]

  - name: show
    help: "Print sure and unsure predictions, and what the promise does on the held-out messages"
    script:
      - "python -m scripts.show training/textcat/model-best training/ner/model-best training/promised corpus/assets/test.spacy ${vars.precision}"
    deps: ["training/textcat/model-best", "training/ner/model-best", "training/promised"]
    no_skip: true

  - name: package
    help: "Build installable packages of both models"
    script:
      - "python -m spacy package training/textcat/model-best packages --name support_textcat --version ${vars.version} --force"
      - "python -m spacy package training/ner/model-best packages --name support_ner --version ${vars.version} --force"
    deps: ["training/textcat/model-best", "training/ner/model-best"]
    outputs_no_cache: ["packages/en_support_textcat-${vars.version}", "packages/en_support_ner-${vars.version}"]

  - name: convert-public
    help: "Convert a public corpus from data_dir, or download it and verify its checksums"
    script:
      - "python -m scripts.corpora ${vars.corpus} corpus/${vars.corpus} '--data-dir=${vars.data_dir}'"
    deps: ["scripts/corpora.py", "scripts/formats.py"]
    outputs: ["corpus/${vars.corpus}"]

  - name: train-public
    help: "Train the config on the public corpus"
    script:
      - "python -m scripts.check_device ${vars.gpu}"
      - "python -m spacy train configs/${vars.config}.cfg -o training/${vars.corpus}/${vars.config} --gpu-id ${vars.gpu} --paths.train corpus/${vars.corpus}/train.spacy --paths.dev corpus/${vars.corpus}/dev.spacy --paths.vectors ${vars.vectors}"
      - "python -m scripts.drop_words training/${vars.corpus}/${vars.config}"
    deps: ["configs/${vars.config}.cfg", "scripts/drop_words.py", "corpus/${vars.corpus}"]
    outputs: ["training/${vars.corpus}/${vars.config}/model-best"]

  - name: evaluate-public
    help: "Score that model on the corpus's test split"
    script:
      - "python -m spacy_uq evaluate training/${vars.corpus}/${vars.config}/model-best corpus/${vars.corpus}/test.spacy --json metrics/${vars.corpus}/${vars.config}.json --force --gpu ${vars.gpu}"
    deps: ["training/${vars.corpus}/${vars.config}/model-best", "corpus/${vars.corpus}"]
    outputs: ["metrics/${vars.corpus}/${vars.config}.json"]

  - name: train-gpu
    help: "Train and score the config on the public corpus, with a GPU's batch sizes and mixed precision"
    script:
      - "python -m spacy train configs/${vars.config}.cfg -o training/${vars.corpus}/${vars.config}-gpu --gpu-id ${vars.gpu} --paths.train corpus/${vars.corpus}/train.spacy --paths.dev corpus/${vars.corpus}/dev.spacy --paths.vectors ${vars.vectors} --training.batcher.size ${vars.gpu_training_batch} --nlp.batch_size ${vars.gpu_prediction_batch} --system.mixed_precision ${vars.mixed_precision}"
      - "python -m scripts.drop_words training/${vars.corpus}/${vars.config}-gpu"
      - "python -m spacy_uq evaluate training/${vars.corpus}/${vars.config}-gpu/model-best corpus/${vars.corpus}/test.spacy --gpu ${vars.gpu}"
    deps: ["configs/${vars.config}.cfg", "scripts/drop_words.py", "corpus/${vars.corpus}"]
    outputs: ["training/${vars.corpus}/${vars.config}-gpu/model-best"]

  - name: convert-lessons
    help: "Convert CoNLL-2003, and take AG News as unlabelled text"
    script:
      - "python -m scripts.corpora conll2003 corpus/conll2003 '--data-dir=${vars.data_dir}'"
      - "python -m scripts.news_texts corpus/news '--data-dir=${vars.data_dir}'"
    deps: ["scripts/corpora.py", "scripts/news_texts.py"]
    outputs: ["corpus/conll2003", "corpus/news"]

  - name: train-draft
    help: "Train ner.cfg on the labelled text"
    script:
      - "python -m spacy train configs/ner.cfg -o training/teach/draft --gpu-id ${vars.gpu} --paths.train corpus/conll2003/train.spacy --paths.dev corpus/conll2003/dev.spacy --paths.vectors ${vars.benchmark_vectors}"
      - "python -m scripts.drop_words training/teach/draft"
    deps: ["configs/ner.cfg", "scripts/drop_words.py", "corpus/conll2003"]
    outputs: ["training/teach/draft/model-best"]

  - name: make-teacher
    help: "Put the large model behind it, for the sentences that it is least sure of"
    script:
      - "python -m spacy_uq cascade training/teach/draft/model-best ${vars.teacher} corpus/news/sample.jsonl -o training/teach/teacher --budget ${vars.teacher_budget} --gpu ${vars.gpu} --force"
    deps: ["training/teach/draft/model-best", "corpus/news"]
    outputs: ["training/teach/teacher"]

  - name: train-student
    help: "Train ner.cfg on that cascade's answers and the labelled text, and score it"
    script:
      - "python -m spacy_uq distill training/teach/teacher corpus/news/all.jsonl -o training/teach/student --labelled corpus/conll2003/train.spacy --dev corpus/conll2003/dev.spacy --vectors ${vars.benchmark_vectors} --steps ${vars.student_steps} --gpu ${vars.gpu} --force"
      - "python -m spacy_uq evaluate training/teach/student corpus/conll2003/test.spacy --json metrics/student.json --force --gpu ${vars.gpu}"
    deps: ["training/teach/teacher", "corpus/news", "corpus/conll2003"]
    outputs: ["training/teach/student", "metrics/student.json"]

  # The benchmarks keep each finished run, so running one again carries on where it stopped.
  - name: compare-modes
    help: "Rerun the published comparison of encoders and modes"
    script:
      - "python -m benchmarks comparison '--data-dir=${vars.data_dir}' --gpu ${vars.gpu}"

  - name: uncertainty-sources
    help: "Test whether aleatoric and epistemic uncertainty rise with their causes"
    script:
      - "python -m benchmarks uncertainty_sources '--data-dir=${vars.data_dir}' --gpu ${vars.gpu}"

  - name: ablate
    help: "Train variants of UANet, to see which of its parts matter"
    script:
      - "python -m benchmarks ablations '--data-dir=${vars.data_dir}' --vectors ${vars.benchmark_vectors} --gpu ${vars.gpu}"
