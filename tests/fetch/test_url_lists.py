import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import BadInputError
from tests.support.shared import DATA_DIRECTORY, needs_shared
from workers.sources.url_lists import parse_url_list

URL_A, URL_B = "https://a.example/1/manifest", "https://b.example/iiif/ark%3A2"


@pytest.mark.parametrize(
    "text",
    [
        f"{URL_A}\n{URL_B}",
        f"\ufeff{URL_A} \r\n\r\n  {URL_B}\r\n{URL_A}\r\n",
        f"{URL_A}\r{URL_B}\r",
        f"{URL_A},\n{URL_B},\n",
        f"{URL_A}, {URL_B}",
        f"Books of hours, 2024\n\n1. {URL_A} (the best)\n2. <{URL_B}>\n",
        f"# my list\n#https://old.example/manifest\n{URL_A}\n# https://c.example/x\n{URL_B}",
        f'title,manifest,colour\n"Hours, use of Rome",{URL_A},RGB\nPsalter,{URL_B},\n',
        f"Our list;;\n;;\ntitle;manifest;n\nHours, Rome;{URL_A};1,5\n;;\nPsalter;{URL_B};2,5\n",
        f"sep=;\nmanifest;title\n{URL_A};Hours\n{URL_B};Psalter, Paris\n",
        f"manifest,title\n{URL_A},Hours\n{URL_B},Psalter\n",
        f"{URL_A},Hours\n{URL_B},Psalter\n",
        f"{URL_A}\tHours, Rome\n{URL_B}\tPsalter, Paris\n",
        f"n|manifest\n#1|{URL_A}\n#2|{URL_B}\n",
        f"n,manifest,colour\n1,{URL_A}|{URL_B},RGB\n2,none yet,\n",
        f'n,manifest\n1,"{URL_A}\n{URL_B}"\n',
        f"record,IIIF manifest\nhttps://c.example/1,{URL_A}\nhttps://c.example/2,{URL_B}\n",
        f"manifest,viewer\n{URL_A},https://c.example/?manifest={URL_A}\n{URL_B},https://c.example/v/2\n",
        f"https://c.example/?manifest={URL_A}&page=2\n{URL_B}",
        f"{URL_A.removeprefix('https://')}\n{URL_B}",
        f"The first is at {URL_A}.\nThe second (see {URL_B}), is shorter.",
        f"[Hours]({URL_A})\n“{URL_B}”!",
        *(
            f"n,manifest\n1,{URL_A}\n2,{URL_B.replace('://', typo)}"
            for typo in (":/", "//", ";//", ":///", ": //", ":\\\\", ":")
        ),
    ],
)
def test_list_is_parsed_in_any_layout(text):
    assert parse_url_list(text.encode(), "list.csv") == [URL_A, URL_B]


@pytest.mark.parametrize(
    ("name", "text", "url"),
    [
        ("list.txt", "{}\n", "https://a.example/ms,12;v=2/manifest"),
        ("list.txt", "See {}.\n", "https://a.example/ms_(12)"),
        ("list.txt", "{}\n", "https://a.example/proxy/https:/b.example/manifest"),
        ("list.csv", "manifest\n{}\n", "https://a.example/ms,12/manifest"),
        ("list.csv", 'n,manifest\n1,"{}"\n', "https://a.example/ms,12/manifest"),
        ("list.csv", "n;manifest\n1;{}\n", "https://a.example/ms,12/manifest"),
        ("list.csv", "n,manifest\n1,{}\n", "https://a.example/MS 12/manifest.json"),
    ],
)
def test_delimiter_characters_inside_url_are_preserved(name, text, url):
    assert parse_url_list(text.format(url).encode(), name) == [url]


@pytest.mark.parametrize(
    "row", ["2,htps://b.example/2,", "2,volume-2.json,", "2,www.b.example,", f"2,Rome,{URL_A}2"]
)
def test_unused_row_that_resembles_a_source_is_reported(row):
    text = f"n,manifest,note\n1,{URL_A},\n{row}\n3,none yet,\n"
    text += f"4,{URL_B},https://c.example/4\n5,{URL_B},https://c.example/5\n"
    warnings = []
    assert parse_url_list(text.encode(), "list.csv", warnings.append) == [URL_A, URL_B]
    assert [warning[:16] for warning in warnings] == ["list.csv, row 3:"]


def test_other_columns_may_have_any_encoding():
    assert parse_url_list(f"Bibliothèque;{URL_A}".encode("cp1252"), "list.csv") == [URL_A]


def test_workbook_with_hyperlinks_formulas_and_multiple_sheets():
    workbook = openpyxl.Workbook()
    workbook.active.append(["See", "https://c.example/about"])
    sheet = workbook.create_sheet()
    for row in (["Our hours"], [], ["Title", "Manifest"], ["One", URL_A], ["Two", "link"]):
        sheet.append(row)
    sheet["B5"].hyperlink = URL_B
    sheet["A5"].hyperlink = "https://c.example/record"
    sheet["B6"] = f'=HYPERLINK("{URL_A}2","link")'
    sheet["XFD1048576"].number_format = "0.0"
    workbook.save(file := io.BytesIO())
    assert parse_url_list(file.getvalue(), "list.xlsx") == [URL_A, URL_B, f"{URL_A}2"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "contains no URL"),
        (b"a,b\nhttps://a.example/1,https://b.example/2\n", "columns 1 and 2"),
        (f"{URL_A}\nhtps://b.example/manifest".encode(), "row 2"),
        (URL_A.encode("utf-16"), "not UTF-8"),
        (f"{URL_A}é".encode("cp1252"), "not UTF-8"),
        (b"\xd0\xcf\x11\xe0\0\0", "as .xlsx"),
        (b"PK\x03\x04 and no more", "not an Excel workbook"),
    ],
)
def test_invalid_list_error_names_the_cause(data, message):
    with pytest.raises(BadInputError, match=message):
        parse_url_list(data, "list.csv")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([URL_A, "http://", "x/y", *',;|\t"\n\r #é\x0c'])))
def test_arbitrary_text_is_parsed_or_rejected(parts):
    try:
        urls = parse_url_list("".join(parts).encode(), "list.csv")
    except BadInputError:
        return
    assert urls
    assert all(url.startswith("http") for url in urls)


@needs_shared
def test_horae_sample_lists_are_parsed():
    files = sorted((DATA_DIRECTORY / "horae").glob("*.csv"))
    assert files
    for file in files:
        text = file.read_text(encoding="utf-8-sig")
        urls = parse_url_list(file.read_bytes(), file.name)
        assert len(urls) > text.count("\n") * 0.95
        assert all(url in text and not set(url) & set(",|") for url in urls)
