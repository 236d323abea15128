"""Writes the workbooks of spec/workbook_spec.lua into the current folder."""
import datetime
import json
import sys
import zipfile

sys.modules["numpy"] = None  # openpyxl would spend most of this script's time importing it
import openpyxl
from openpyxl.utils.datetime import CALENDAR_MAC_1904

A, B, C = "https://a.example/1", "https://b.example/2", "https://c.example/3"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def book(**sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return made


def by_hand(name, sheet, strings=""):
    """What openpyxl never writes: prefixes, rich and inline text, cached values, cells without a reference."""
    def relations(*pairs):
        listed = "".join(f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for kind, to in pairs)
        return f"<Relationships>{listed}</Relationships>"

    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", relations(("officeDocument", "/book/main.xml")))
        archive.writestr("book/main.xml", '<workbook><sheets><sheet name="S" r:id="worksheet"/></sheets></workbook>')
        archive.writestr("book/_rels/main.xml.rels", relations(("worksheet", "../S.xml"), ("sharedStrings", "t.xml")))
        archive.writestr("book/t.xml", f"<sst>{strings}</sst>")
        archive.writestr("_rels/s.xml.rels", relations(("hyperlink", C)))
        archive.writestr("s.xml", sheet)


links = book(List=[
    ["Watch list"], [], ["Code", "Product", None, "Group"], [7, "Hat", None, "Heads"], [8, B], [],
    [9, '=HYPERLINK("https://a.example/"&A7,"Cap")'], [10, "no link"], [11, "b.example/2"],
])
sheet = links.active
sheet["B4"].hyperlink, sheet["B5"].hyperlink, sheet["B9"].hyperlink = A, C, B
sheet["A4"].number_format = "000"
sheet.merge_cells("A1:D1")
sheet.merge_cells("D4:D5")
links.save("links.xlsx")

sheets = book(Notes=[["Read me"]], Old=[["url"], [C]], Übersicht=[["url"], [A]], Empty=[])
sheets["Old"].sheet_state = "hidden"
sheets.save("one.xlsx")
sheets.create_sheet("More").append([B])
sheets.save("two.xlsx")

book(**{"records": [["url"], [A]], "records 2": [["url"], [B]]}).save("full.xlsx")

formats = book(S=[["shown"]])
for value, code, _ in json.load(open("formats.json")):
    formats.active.append([value])
    formats.active.cell(formats.active.max_row, 1).number_format = code
formats.save("formats.xlsx")

dates = book(S=[["day", "yes", "price"], [datetime.date(2027, 1, 2), True, 19.5]])
dates.active["C2"].number_format = "0.00"
dates.epoch = CALENDAR_MAC_1904
dates.save("1904.xlsx")
dates.iso_dates = True
dates.save("iso.xlsx")

by_hand("by_hand.xlsx", """<x:worksheet><x:sheetData>
  <x:row><x:c t="s"><x:v>0</x:v></x:c><x:c t="inlineStr"><x:is><x:t>url</x:t></x:is></x:c></x:row>
  <x:row><x:c t="s"><x:v>1</x:v></x:c><x:c t="str"><x:f t="shared" si="0">HYPERLINK(CONCATENATE(C2,"1"),"go")</x:f>
    <x:v>go</x:v></x:c><x:c t="str"><x:v>https://a.example/</x:v></x:c></x:row>
  <x:row><x:c t="e"><x:v>#N/A</x:v></x:c><x:c t="str"><x:f t="shared" si="0"/><x:v>go</x:v></x:c>
    <x:c t="str"><x:v>https://b.example/</x:v></x:c></x:row>
  <x:row><x:c t="s"><x:v>99</x:v></x:c></x:row>
  <x:row r="900000000"><x:c><x:f>1+1</x:f><x:v>4.006381333931E+12</x:v></x:c><x:c t="s"><x:v>0</x:v></x:c></x:row>
  </x:sheetData><x:hyperlinks><x:hyperlink ref="B5:B900000000" r:id="hyperlink" location="top"/></x:hyperlinks>
  </x:worksheet>""",
    '<si><t>n</t></si><si><r><t xml:space="preserve">a </t></r><r><t>b_x000A_&amp;_x005F_x0041_</t></r>'
    "<rPh><t>guide</t></rPh></si>")

MANY = 600
by_hand("many.xlsx",
    "<worksheet><sheetData>" + "".join(f'<row><c t="s"><v>{n}</v></c></row>' for n in range(MANY))
    + "</sheetData><hyperlinks>"
    + "".join(f'<hyperlink ref="A{n}" r:id="hyperlink" location="{n}"/>' for n in range(MANY, 0, -1))
    + "</hyperlinks></worksheet>",
    "".join(f"<si><t>{n + 1} {'x' * 3000}</t></si>" for n in range(MANY)))

by_hand("cut.xlsx", "<worksheet><sheetData><row>")
by_hand("long.xlsx", "<worksheet><sheetData><row><c><v>" + "1" * 1100000 + "</v></c></row></sheetData></worksheet>")

# The last entry of the directory is the sheet, which is made to claim 2 GiB.
bomb = bytearray(open("by_hand.xlsx", "rb").read())
size_at = bomb.rindex(b"PK\1\2") + 24
bomb[size_at:size_at + 4] = (2 ** 31).to_bytes(4, "little")
open("bomb.xlsx", "wb").write(bomb)

with zipfile.ZipFile("parts.xlsx", "w") as archive:
    archive.writestr("_rels/.rels", '<r><Relationship Type="/officeDocument" Target="main"/></r>')
    archive.writestr("_rels/main.rels", "<r>" + "<Relationship/>" * 10001 + "</r>")

# The styles are made to claim just over 32 MiB.
styled = bytearray(open("one.xlsx", "rb").read())
size_at = styled.rindex(b"xl/styles.xml") - 22
styled[size_at:size_at + 4] = (32 * 2 ** 20 + 1).to_bytes(4, "little")
open("styled.xlsx", "wb").write(styled)

for name, member in ("sheet.ods", "content.xml"), ("other.zip", "urls.txt"):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr(member, A)
