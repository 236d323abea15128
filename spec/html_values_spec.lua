-- Getting values out of a page: text, relatives, tables, labels and the data in scripts.
local html = require "su.html"
local json = require "su.json"

describe("a node", function()
  local document = html.parse("<ul id=list><li>a <b>x</b> b<li class=two><a href=/2>c</a><li>12<i>.</i>50<br>d</ul>")
  local items = document:select("li")

  it("gets text or an attribute, or nil", function()
    assert.same({ "a x b", "/2" }, { document:get("li"), document:get("a", "href") })
    assert.same({}, { document:get("table"), document:get("a", "title"), document:get("table", "id") })
  end)

  it("leads to its siblings and ancestors", function()
    assert.is_true(items[1]:next() == items[2] and items[2]:previous() == items[1])
    assert.is_true(items[1]:next(":not(.two)") == items[3] and items[3]:previous(":not(.two)") == items[1])
    assert.equal(items[2], items[2]:closest("li"))
    assert.equal("list", document:first("b"):closest("[id]"):attr("id"))
    assert.same({}, { items[3]:next(), items[1]:previous(), items[1]:closest("b"), document:closest("*") })
    assert.error_matches(function() items[3]:next("a >") end, "bad selector")
  end)

  it("has text of its own", function()
    assert.same({ "a b", "", "12 50 d" }, { items[1]:own_text(), items[2]:own_text(), items[3]:own_text() })
    local contents = items[1]:contents()
    assert.same({ "a ", "b", " b" }, { contents[1], contents[2]:tag(), contents[3] })
  end)
end)

describe("a selector", function()
  it("finds text", function()
    local document = html.parse("<table><tr><th>Net\n <b>wei</b>ght<td>2 kg</table><script>sku = 1</script>")
    assert.equal("2 kg", document:get('th:contains("Net weight") + td'))
    assert.equal("2 kg", document:get("th:contains('NET' i) + td:contains(kg)"))
    assert.is_nil(document:get("th:contains(NET), body:contains(sku)"))
    assert.equal("sku = 1", document:get("script:contains(sku)"))
    assert.error_matches(function() document:get(":contains()") end, "expected text in quotes")
  end)

  it("finds just the elements whose :text() has the text", function()
    math.randomseed(5)
    local pieces = { "a", "a", "b", " ", "&nbsp;", "<b>", "</b>", "<div>", "</div>", "<br>", "<script>ab</script>",
      "<svg><desc><i>a b</i></desc></svg>", "<template>a</template>" }
    local texts = { "a", "ab", "aab", "a b", " a", "b ", "aba", " ", "" }
    for _ = 1, 150 do
      local parts = {}
      for i = 1, 40 do
        parts[i] = pieces[math.random(#pieces)]
      end
      local page, text = table.concat(parts), texts[math.random(#texts)]
      local document, css = html.parse(page), (':contains("%s")'):format(text)
      local found, wrong = {}, 0
      for _, node in ipairs(document:select(css)) do
        found[node] = true
      end
      for _, node in ipairs(document:select("*")) do
        local expected = node:text():find(text, 1, true) ~= nil
        local nearest = expected and node or node:parent() and node:parent():closest(css)
        wrong = wrong + ((found[node] or false) == expected and node:closest(css) == nearest and 0 or 1)
      end
      assert.equal(0, wrong, page .. " " .. css)
    end
  end)

  it("finds names with prefixes and capitals", function()
    local document = html.parse("<g:price>1</g:price><price>2</price><svg><linearGradient xlink:href=a>3")
    assert.same({ "1", "1", "2" }, { document:get("g|price"), document:get("g\\:price"), document:get("price") })
    assert.equal(2, #document:select("*|price"))
    assert.equal("3", document:get("linearGradient[xlink|href|=a]"))
  end)
end)

describe(":table()", function()
  local function read(rows)
    return html.parse("<table>" .. rows .. "</table>"):table()
  end

  it("names the cells by the header, and spreads spans", function()
    local rows, names = read [[<tfoot><tr><td colspan=3>end</tfoot>
      <thead><tr><th colspan=3>Title<tr><td rowspan=2>Item<th colspan=2>Size<tr><th>W<th>H</thead>
      <tr><th rowspan=0>a<td>1<td rowspan=9>2<tr><td>3]]
    assert.same({ "Item", "Size W", "Size H" }, names)
    assert.same({
      { Item = "a", ["Size W"] = "1", ["Size H"] = "2" },
      { Item = "a", ["Size W"] = "3", ["Size H"] = "2" },
      { Item = "end", ["Size W"] = "end", ["Size H"] = "end" },
    }, rows)
  end)

  it("loses no column to an empty or repeated name", function()
    local header = "<tr><td><th>A<th>A<th>A 2"
    assert.same({ { ["column 1"] = "r", A = "1", ["A 2"] = "2", ["A 2 2"] = "3", ["column 5"] = "4" } },
      (read(header .. "<tr><th>r<td>1<td>2<td>3<td>4" .. header)))
  end)

  it("gives lists where there is no header, and keeps to its own rows", function()
    assert.same({ { { "a", "x y" }, { "b", "" } } }, { read "<tr><th>a<td><table><td>x<td>y</table><tr><tr><th>b" })
    assert.same({}, (read ""))
    assert.is_nil(html.parse("<p>"):table())
  end)

  it("refuses spans that multiply its size", function()
    assert.equal(1000, #read("<td colspan=99999999999999999999>")[1])
    assert.error_matches(function() read(("<tr><td colspan=1000 rowspan=0>"):rep(2000)) end, "more than 1000000 cells")
    assert.error_matches(function() read("<tr><th>a<th colspan=999>" .. ("x"):rep(5000)) end, "longer than 4 MiB")
  end)
end)

describe(":pairs()", function()
  for page, expected in pairs {
    ["<dl><dt>A:<dd>1<dd>2<div><dt>B<dt>C<dd>3</div><dt>D</dl>"] = { A = "1, 2", B = "3", C = "3" },
    ["<dl><dt>Group<dd><dl><dt>A<dd>1</dl><dt>B<dd>2</dl>"] = { A = "1", B = "2" },
    ["<table><tr><th>Name<th>Value<tr><th>A<td>1<tr><td>B :<td>2<tr><td>A<td>3"] = { A = "1", B = "2" },
    ["<table><tr><th>A<td>1<th>B<td>2<tr><td>x<td>y<td>z"] = { A = "1", B = "2" },
    ["<table><tr><td>menu<td><table><tr><td>A<td>1"] = { A = "1" },
    ["<ul><li>A: 1: 2<li><b>B\u{200F} :\u{200E}</b> <a>3</a><li>色：赤<li>plain"] = { A = "1: 2", B = "3", ["色"] = "赤" },
    ["<p><b>A:</b> 1<br>B: 2<br>at 12:30<br>https://a.test/<script>c: 3</script>"] = { A = "1", B = "2" },
    ["<ul><li><span>A</span> <span>1</span><li><a>Menu</a><i>2</i></ul><div><p>B:<p>3</div>"] = { A = "1", B = "3" },
    [("<div>"):rep(2040) .. "A: 1"] = { A = "1" },
  } do
    it("reads " .. page:sub(1, 40), function()
      assert.same(expected, html.parse(page):pairs())
    end)
  end
end)

describe(":json_ld()", function()
  local function read(source, type_name)
    return html.parse('<script type="application/ld+json">' .. source .. "</script>"):json_ld(type_name)
  end

  it("reads each value once, wherever the script is cut short", function()
    local rest = '[{"b": [1, "c"], d: 2}]'
    for length = 1, #rest - 1 do
      assert.same({ { a = 1 } }, read('{"a": 1} ' .. rest:sub(1, length)))
    end
  end)

  for _, frame in ipairs {
    "//<![CDATA[\n{M}\n//]]>", "/*<![CDATA[*/{M}/*]]>*/", "<![CDATA[{M}]]>", "<!-- seo -->{M}", "<!-- {M} -->",
    "{M};", "{M,}", "[{M,,},]", "{ // a note\n M /* } */ }", "\u{FEFF}{M}}", "{oops} {M}",
  } do
    it("reads " .. frame:gsub("\n", " ") .. ", and leaves its strings alone", function()
      local name = 'a,} ,] // b /* c */ <!-- d --> ]]> &amp; "e"; \\ \n\t\u{A0}'
      local members = '"@type":"Product","name":' .. json.encode(name)
      assert.same({ { ["@type"] = "Product", name = name } }, read((frame:gsub("M", { M = members }))))
    end)
  end

  it("reads strings that a template did not escape", function()
    assert.same({ { a = '12" pan\n\tit\'s C:\\dir', b = 1 } }, read('{"a":"12" pan\n\tit\\\'s C:\\dir"\n"b":1}'))
    assert.same({ { a = "b" } }, read("{&quot;a&quot;:&quot;b&quot;}"))
  end)

  it("reads several values in one script", function()
    assert.same({ { a = 1 }, { a = 2 }, { a = 3 } }, read('{"a":1},{"a":2}\n{"a":3}'))
  end)

  it("selects by type, in any spelling and at any depth", function()
    local found = read([[ [{"@type":"WebPage","mainEntity":{"@type":"schema:Product","n":3}},
      {"@graph":[{"@type":["Car","product"],"n":1},{"@type":"ProductGroup"}]},
      {"@type":"https://schema.org/Product","n":2}] ]], "Product")
    assert.same({ 3, 1, 2, 3 }, { #found, found[1].n, found[2].n, found[3].n })
    assert.error_matches(function() read("", 1) end, "takes a name")
  end)
end)

describe(":script_json()", function()
  local function read(source)
    return html.parse("<script>" .. source .. "</script>"):script_json("DATA")
  end

  for _, source in ipairs {
    [[var DATA = {"a":"};'"}; run({})]],
    [[window.DATA={"a":"};'"},window.b={}]],
    [[window["DATA"] = {a: '};\'', }]],
    [[DATA = JSON.parse("{\"a\":\"};'\"}");]],
    [[DATA = JSON.parse('\x7B"a":\u0022};\'"}')]],
    [[DATA = JSON.parse(decodeURIComponent("%7B%22a%22:%22};'%22%7D"))]],
    [[MY_DATA = [1]; DATA2 = [2]; if (DATA == [3]) DATA = DATA || {}; DATA = {}; DATA = /* now */ {"a":"};'"}]],
    [[log("try DATA = [1]"); log('or DATA = 2'); DATA = {"a":"};'"}]],
    '// var DATA = [1]\nDATA = {"a":"};\'"}',
  } do
    it("reads " .. source:gsub("\n", " "), function()
      assert.same({ a = "};'" }, read(source))
    end)
  end

  it("reads a script by its id", function()
    local document = html.parse([[<script id='a "b' type=application/json> <!--{"a":[1]}--> </script>]])
    assert.same({ a = { 1 } }, document:script_json('a "b'))
  end)

  it("reads single values, and JavaScript's words", function()
    assert.same({ 12.5, "x", false, {} }, { read "DATA = 12.5", read "DATA='x';", read "DATA=false", (read "DATA=[]") })
    assert.same({ json.null, true, 0.5, "undefined" }, read 'DATA = [undefined, !0, .5, "undefined"]')
  end)

  it("gives nil for what is missing, and says so of what is code", function()
    assert.same({}, { read "OTHER = 1" })
    for _, code in ipairs {
      "1 + 2", "'a'\n+ b", '["a" + "b"]', "[1 -2]", "[1].map(f)", "{a: f(1)}", "{a: b}", '{"a":', "`${a}`",
    } do
      assert.same({ nil, "DATA is in the page, but its value is not data" }, { read("DATA = " .. code) }, code)
    end
  end)
end)
