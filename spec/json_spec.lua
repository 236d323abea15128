-- Encoding and decoding JSON.
local json = require("su").json

describe("su.json", function()
  it("is exact in a round trip", function()
    for _, text in ipairs {
      "[1234567890123456789,42,0.1,[],{},null]",
      "[-9223372036854775808,9223372036854775807,9007199254740993,1e+300,-2.5e-07,0.30000000000000004]",
      '{"a":[[],{}],"b":{"c":null},"d":"\\u0000\\u001f\\"\\\\\\n/é𝄞"}',
      "true",
    } do
      assert.equal(text, json.encode(json.decode(text)))
    end
  end)

  it("shares its null with cjson, and tells an empty array from an empty object", function()
    assert.equal(require("cjson").null, json.decode("null"))
    assert.equal("[[],{}]", json.encode { json.array(), {} })
  end)

  it("sorts keys, spells number keys, and fills small holes", function()
    assert.equal('{"1":"x","a":1,"ab":2,"b":3}', json.encode { "x", b = 3, ab = 2, a = 1 })
    assert.equal("[1,null,3]", json.encode { [1] = 1, [3] = 3 })
    assert.equal('{"1000000":true}', json.encode { [1000000] = true })
  end)

  it("always writes valid UTF-8", function()
    local bad = "\239\191\189"
    assert.equal('"a' .. bad .. 'b"', json.encode("a\255b"))
    assert.equal('"' .. bad:rep(2) .. '"', json.encode("\192\128"))
    assert.equal('"' .. bad:rep(3) .. '"', json.encode("\237\160\128"))
    assert.equal('{"' .. bad .. '":"' .. bad:rep(2) .. '"}', json.encode { ["\200"] = "\226\130" })
  end)

  it("keeps any bytes whole in a line, wherever they stand (seeded)", function()
    math.randomseed(7)
    local pieces =
      { "a", "plain text, sixteen+ bytes", '"', "\\", "\n", "\0", "\127", "é", "€", "𝄞", "\255", "\226\130" }
    for round = 1, 2000 do
      local parts = {}
      for index = 1, math.random(0, round % 100 == 0 and 9000 or 30) do
        parts[index] = pieces[math.random(#pieces - round % 3)]
      end
      local body = table.concat(parts)
      assert.equal(body, json.bytes(json.decode(json.line { body = body }), "body"))
      assert.is_string(json.decode(json.encode(body)))
    end
  end)

  it("writes a character alike at each place in a long string", function()
    local bad = "\239\191\189"
    local spellings = { ['"'] = '\\"', ["\1"] = "\\u0001", ["𝄞é"] = "𝄞é", ["\226\130"] = bad .. bad }
    for text, spelling in pairs(spellings) do
      for place = 0, 260 do
        local before, after = ("a"):rep(place), ("z"):rep(260 - place)
        assert.equal('"' .. before .. spelling .. after .. '"', json.encode(before .. text .. after))
      end
    end
    assert.equal('"a' .. ("\\u0001"):rep(20000) .. '"', json.encode("a" .. ("\1"):rep(20000)))
  end)

  it("marks base64 in a line", function()
    assert.equal('{"url":"u","body":"iVBORw==","body_encoding":"base64"}\n', json.line { body = "\137PNG", url = "u" })
  end)

  it("reads half a surrogate pair, a BOM, and integers beyond 64 bits", function()
    assert.same({ "a\239\191\189", "𝄞", "\\ud800" }, json.decode('["a\\ud83d","\\ud834\\udd1e","\\\\ud800"]'))
    assert.same({ 1 }, json.decode("\239\187\191[1]"))
    assert.equal('["18446744073709551615",7,"\\" 99999999999999999999",0.12345678901234568,1e+20]',
      json.encode(json.decode('[18446744073709551615,7,"\\" 99999999999999999999",0.12345678901234567890123,1e20]')))
  end)

  it("reads each way in which surrogates can be paired or not", function()
    local bad = "\239\191\189"
    for text, value in pairs {
      ["\\udd1e"] = bad, ["\\ud834\\u0041"] = bad .. "A", ["\\ud834\\ud834\\udd1e"] = bad .. "𝄞",
      ["\\uD834\\n"] = bad .. "\n", ["\\\\\\ud834x"] = "\\" .. bad .. "x", ["\\udbff\\udfff"] = "\244\143\191\191",
    } do
      for padding = 0, 20 do
        local pad = ("x"):rep(padding)
        assert.equal(pad .. value .. pad, json.decode('"' .. pad .. text .. pad .. '"'))
      end
    end
  end)

  it("reads lone numbers, NULs in keys, and the last of two equal keys", function()
    assert.same({ 12, -1.5, 100 }, { json.decode("12"), json.decode(" -1.5"), json.decode("1e2 ") })
    assert.equal("-9223372036854775809", json.decode("-9223372036854775809"))
    assert.same({ ["a\0b"] = 1, a = 3 }, json.decode('{"a\\u0000b":1,"a":2,"a":3}'))
    assert.same({ a = 2 }, json.decode("{" .. ('"a":1,'):rep(1000) .. '"a":2}'))
  end)

  it("reads what is wide and deep at once", function()
    local wide = "[" .. ("1,"):rep(1000) .. "2]"
    local text = ("[" .. ("0,"):rep(30) .. '{"a":1,"b":'):rep(1000) .. wide .. (',"c":[]},7]'):rep(1000)
    assert.equal(text, require("su").run(function() return json.encode(json.decode(text)) end))
  end)

  it("says where the text stops being JSON", function()
    for text, message in pairs {
      [""] = "ends too early", ["[1,"] = "ends too early (line 1, column 3)", ["-"] = "ends too early",
      ['{} "open'] = "follows the value (line 1, column 4)", ["1 2"] = "follows", ["01"] = "follows",
      ["[1]\0"] = "follows", ['["é",\n 1,]'] = "(line 2, column 4)", ["[\f1]"] = "control character",
      ['"é\192\128"'] = "not UTF-8 (line 1, column 3)", ['"\237\160\128"'] = "not UTF-8", ['"\n"'] = "inside string",
      ["1e999"] = "too large", ["[1e999]"] = "too large", ["[NaN]"] = "invalid char", ["[1]//"] = "follows",
    } do
      assert.error_matches(function() json.decode(text) end, message, 1, true)
    end
  end)

  it("refuses what is not JSON, and nesting past its limit", function()
    local loop = {}
    loop.self = loop
    assert.error_matches(function() json.decode('{"a":}') end, "not valid JSON.*line 1")
    assert.error_matches(function() json.decode(("["):rep(2049) .. ("]"):rep(2049)) end, "depth")
    assert.error_matches(function() json.encode(loop) end, "contains itself")
    assert.error_matches(function() json.encode { 0 / 0 } end, "NaN")
    assert.error_matches(function() json.encode { print } end, "cannot write a function")
    local deep = ("["):rep(2048) .. ("]"):rep(2048)
    assert.equal(deep, require("su").run(function() return json.encode(json.decode(deep)) end))
  end)
end)
