from planted import stream

from chronotext import Classifier
from chronotext._methods.wrappers.pretrained import Pretrained


def test_the_options_to_repeat_pretrained_work_beside_metadata_and_names(monkeypatch):
    # The choice among pretrained models is beside the point here.
    monkeypatch.setattr(Pretrained, "validate", lambda *_: None)
    monkeypatch.setattr(Pretrained, "tune", lambda self, _search: self.base)
    table = stream(300).with_columns(desk="label")
    options = {"meta": "desk", "label_names": {"a": "first", "new": "zebra"}}
    first = Classifier("plain", pretrained=True, **options).fit(table)
    assert first.info().repeat_with == {"method": "plain", "settings": {}}
    second = Classifier(**first.info().repeat_with, **options).fit(table)
    assert (second.predict_proba(table) == first.predict_proba(table)).all()
