"""A cluster reads the same documents as one machine, also where they span rows or files."""

import zipfile

import polars as pl
import pytest

import chronotext

PUBLICATION = """<patent-document ucid="EP-{id}-{kind}" lang="EN" date="{date:%Y%m%d}">
<bibliographic-data><classification-ipcr>{code}</classification-ipcr></bibliographic-data>
<abstract>{text}</abstract></patent-document>
"""


def learned(model):
    info = model.info().to_dict()
    return info["documents"], info["labels"], model._model.fingerprints.tolist()


@pytest.mark.parametrize("packed", [False, True])
def test_a_patents_publications_are_merged(client, table, tmp_path, packed):
    (folder := tmp_path / "patents").mkdir()
    rows = table.head(120).rows(named=True)
    for kind, subclass in ("A1", "01B"), ("B1", "02B"):
        xml = "".join(
            PUBLICATION.format(**row, kind=kind, code=f"{row['label'].upper()}{subclass} 1/00")
            for row in rows
        )
        if packed:
            with zipfile.ZipFile(folder / f"{kind}.zip", "w") as archive:
                archive.writestr("lst.txt", "1\n2\n")
                archive.writestr("week.xml", xml)
        else:
            (folder / f"{kind}.xml").write_text(xml)
    here = chronotext.Classifier("plain").fit(folder)
    assert learned(chronotext.Classifier("plain").fit(folder, cluster=client)) == learned(here)
    assert here.predict_files(folder, tmp_path / "out.csv", cluster=client).documents == 120


def test_where_id_and_weight(client, table, tmp_path):
    """A document's rows lie in two files, and the weights turn every "b" into an "a"."""
    (folder := tmp_path / "parts").mkdir()
    rows = table.head(300).with_columns(
        trust=pl.col("label").replace_strict({"a": 1000.0, "b": 0.001, "c": 0.0}),
        split=pl.int_range(pl.len()) % 10,
    )
    rows.write_csv(folder / "1.csv")
    rows.with_columns(text=pl.lit("more")).write_csv(folder / "2.csv")
    options = {"where": "split!=0", "id": "id", "weight": "trust"}
    here = chronotext.Classifier("plain").fit(folder, **options)
    there = chronotext.Classifier("plain").fit(folder, cluster=client, **options)
    assert learned(there) == learned(here)
    assert learned(here)[0] == len(rows.filter(pl.col("split") != 0, pl.col("label") != "c"))
    assert set(there.predict(table.filter(label="b"))) == {"a"}
