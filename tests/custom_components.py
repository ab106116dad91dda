"""Components as users write them, around scikit-learn."""

import pickle
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from spacy.language import Language


class Fitted:
    def __init__(self, nlp, name):
        self.model = None

    def to_bytes(self, **_):
        return pickle.dumps(self.model)

    def from_bytes(self, data, **_):
        self.model = pickle.loads(data)

    def to_disk(self, path, **_):
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path, **_):
        self.from_bytes(Path(path).read_bytes())


class Intents(Fitted):
    def fit(self, docs):
        self.model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
        self.model.fit([doc.text for doc in docs], [max(d.cats, key=d.cats.get) for d in docs])

    def __call__(self, doc):
        probs = self.model.predict_proba([doc.text])[0].tolist()
        doc.cats = dict(zip(self.model.classes_, probs, strict=True))  # numpy's strings
        return doc


class Names(Fitted):
    """Finds single words. It declares no labels, and may give a word two."""

    @staticmethod
    def _features(tokens):
        return [{"word": t.lower_, "shape": t.shape_} for t in tokens]

    def fit(self, docs):
        tokens = [token for doc in docs for token in doc]
        self.model = make_pipeline(DictVectorizer(), LogisticRegression(C=10, max_iter=300))
        self.model.fit(self._features(tokens), [token.ent_type_ for token in tokens])

    def __call__(self, doc):
        spans, scores = [], []
        if len(doc):
            probs = self.model.predict_proba(self._features(doc))
            for i, label in zip(*(probs[:, 1:] > 0.2).nonzero(), strict=True):
                spans.append(doc[i : i + 1])
                spans[-1].label_ = str(self.model.classes_[label + 1])
                scores.append(probs[i, label + 1])
        doc.spans["names"] = spans
        doc.spans["names"].attrs["scores"] = list(map(float, scores))
        return doc


@Language.factory("custom_textcat")
def make_intents(nlp, name):
    return Intents(nlp, name)


@Language.factory("custom_spans")
def make_names(nlp, name):
    return Names(nlp, name)
