-- Pages that come wrapped in JSON, or behind a link. Scrapfly sends such.
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function open(canned, body, headers)
  return canned:client { provider = "scrapfly", gate = "process" }:fetch(servers.answer(200, headers or "", body))
end

describe("an envelope", function()
  it("gives the page, its type, its address and its headers, and nothing else", function()
    local canned = servers.canned()
    local page = assert(open(canned, json.encode {
      config = { original_api_query_params = "key=" .. canned.key },
      result = {
        content = '<meta charset="iso-8859-1"><p>Caf\195\169', format = "text", status_code = 200,
        content_type = "text/html; charset=iso-8859-1", url = "https://a.test/b",
        response_headers = { etag = "7", ["set-cookie"] = { "a=1", "b=2" } },
      },
    }, "Content-Type: application/json\nX-Scrapfly-Api-Cost: 6\n"))
    assert.same({ "Caf\195\169", "https://a.test/b", 6 }, { page:html():get("p"), page.final_url, page.credits })
    assert.same({ "text/html; charset=iso-8859-1", "7", "a=1, b=2" },
      { page.headers["content-type"], page.headers["site-etag"], page.headers["site-set-cookie"] })
    assert.is_nil(json.encode(page):find("original_api", 1, true))
  end)

  it("lets no site forge a header of the API's", function()
    local forged = "X-Scrapfly-Api-Cost: 0"
    local page = assert(open(servers.canned(), json.encode { result = {
      content = "a", url = "https://a.test/\r\n" .. forged, content_type = "text/html\n" .. forged,
      response_headers = { ["X-Scrapfly-Api-Cost"] = "0", ["a: b\n" .. forged] = "", b = "\n" .. forged },
    } }, "X-Scrapfly-Api-Cost: 25\n"))
    assert.same({ 25, "25" }, { page.credits, page.headers["x-scrapfly-api-cost"] })
  end)

  it("loses no page to odd JSON", function()
    local canned, deep = servers.canned(), ("["):rep(5000) .. ("]"):rep(5000)
    for body, content in pairs {
      ['{"result":{"content":"a\\ud83db\\u0000"}}'] = "a\239\191\189b\0",
      ['{"result":{"content":"caf\233"}}'] = "caf\233",
      ['{"context":' .. deep .. ',"n":1e999,"result":{"content":"a"}}'] = "a",
      ['{"result":{"content":{"a":[1]},"format":"json"}}'] = '{"a":[1]}',
      ['{"result":{"content":null,"status_code":204}}'] = "",
      ['{"result":{"content":"AP+A\\nAQ==","format":"binary"}}'] = "\0\255\128\1",
    } do
      assert.equal(content, assert(open(canned, body)).body)
    end
  end)

  it("adds 256 KiB of headers at most", function()
    local headers = { a = ("x"):rep(200000), b = ("x"):rep(100000), c = "small" }
    local page = assert(open(servers.canned(), json.encode { result = { content = "a", response_headers = headers } }))
    assert.same({ 200000, nil, "small" }, { #page.headers["site-a"], page.headers["site-b"], page.headers["site-c"] })
  end)

  it("is a billed failure, and not bought again, if it holds no page", function()
    local canned = servers.canned()
    for _, body in ipairs {
      "<html>", '{"result":{"content":"cut', '{"result":{}}', '{"result":{"content":"ab-d","format":"binary"}}',
      '{"result":{"content":"file:///etc/hostname","format":"clob"}}',
    } do
      local _, err = open(canned, body)
      assert.same({ "no_content", "bad_envelope", true, 1 }, { err.kind, err.code, err.billed, err.attempts })
    end
  end)

  it("tells the limit by the slots that are used and free, the project's if that is lower", function()
    local headers = ""
    for scope, free in pairs { Account = 19, Project = 5 } do
      local start = "X-Scrapfly-" .. scope
      headers = ("%s%s-Concurrent-Usage: 1\n%s-Remaining-Concurrent-Usage: %d\n"):format(headers, start, start, free)
    end
    local client = servers.canned():client { provider = "scrapfly", plan = "pro" }
    local page = assert(client:fetch(servers.answer(200, headers, '{"result":{"content":""}}')))
    assert.same({ 6, 5, 6 }, { page.concurrency_limit, page.concurrency_remaining, client:stats().limit })
  end)
end)

describe("a page behind a link", function()
  it("is fetched until it comes, and bought once", function()
    local sim = servers.sim { large_body_bytes = 50 }
    local client = sim:client { provider = "scrapfly" }
    assert.equal(30000, #assert(client:fetch("https://any.test/?sim_bytes=30000&sim_download_fails=2")).body)
    assert.matches("^\137PNG", assert(client:fetch("https://any.test/a.png")).body)
    local stats = sim:stats()
    assert.same({ 2, 4, 0 }, { stats.credits, stats.downloads, stats.billed_twice })
  end)

  it("is given up after 7 tries, and still not bought again #slow", function()
    local sim = servers.sim { large_body_bytes = 50 }
    local _, err = sim:client { provider = "scrapfly" }:fetch("https://any.test/?sim_download_fails=7")
    assert.same({ "no_content", true, 7, 1 }, { err.kind, err.billed, sim:stats().downloads, sim:stats().credits })
  end)

  it("is fetched from another host without the key, and only over TLS", function()
    local other = servers.sim()
    local front = servers.tls(other, { config = 'location /scrapfly/ { return 200 "with [$args]"; }' })
    local sim = servers.sim { large_body_bytes = 50, download_origin = front.url }
    local client = sim:client { provider = "scrapfly", cacert = front.cacert }
    assert.equal("with []", assert(client:fetch("https://any.test/1")).body)
    sim:set { download_origin = other.url }
    local _, err = client:fetch("https://any.test/2")
    assert.same({ "bad_envelope", true, 0 }, { err.code, err.billed, other:stats().connections })
    assert.matches(other.url, err.body, 1, true)
  end)

  it("is given up when the program ends #binary", function()
    local sim = servers.sim { large_body_bytes = 50 }
    local script = system.write("late.lua", [[
      local client = require("su").client { timeout = 1, retry = false }
      print(select(2, client:fetch("https://any.test/?sim_download_fails=99")).kind)]])
    local result = sim:run { script, provider = "scrapfly" }
    assert.equal("timeout\n", result:out())
    assert.at_most(6, sim:stats().downloads) -- of its 7 tries
  end)
end)
