"""One small log, and ways to save it, for the tests of the reader."""

import io
import zipfile

import pandas as pd

CLEAN = "user,item,rating\nzoë,007,4.5\nzoë,7,0\nNA,Léon,3\n"
ROWS = [["zoë", "007", 4.5], ["zoë", "7", 0], ["NA", "Léon", 3]]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])


def rows(X, y):
    return (X if y is None else X.assign(y=y)).astype(object).to_numpy().tolist()


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()
