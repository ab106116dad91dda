"""Networks in plain torch, which know nothing of spaCy or thinc.

- Text classification: `classifier`, built from `text_encoders` and `heads` (listed in `modes`).
- Entities and tags: `sequence`, built from `token_encoders`, `crf` and `refiner`. The refiner uses
  `attention` and `memory`.
- Few labels: `few_shot`, built on `gaussian_process`, and tuned by `few_shot_search`.
- Shared parts: `embeddings`, `network`, `ragged`, `sampling`.
"""
