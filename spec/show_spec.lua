-- su-lua show.
local Terminal = require "spec.support.terminal"
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

-- With no key in its environment.
local function show(...)
  local process = system.run(system.words(system.bin, "show", ...))
  return process:out(), process:err(), process.code
end

local RECIPE = [[
  local su = require "su"
  local client = su.client()
  if not arg[1] then
    client:fetch("https://shop.test/product/9", { js_render = true, wait = 5 })
    client:fetch("https://shop.test/own-none")
  end
  su.crawl {
    start = { "https://shop.test/", "https://shop.test/none" },
    params = { js_render = true },
    handlers = {
      start = function(page)
        page:follow("/product/1?b=2&a=1&utm_source=x", { handler = "quiet", params = { wait = 7 } })
        page:follow("/product/1?b=2&a=1", { handler = "quiet", params = { wait = 8 } })
        page:follow("/product/2", "broken")
        page:follow("/product/3", { handler = "quiet", expect = "#nothing" })
        client:fetch("https://shop.test/product/4")
      end,
      quiet = function() end,
      broken = function() error("no \27[2Jprice") end,
    },
  }]]

local function run_recipe(sim, words)
  system.write("recipe.lua", RECIPE)
  local process = sim:run(system.words({ provider = "zenrows" }, words))
  assert.equal(3, process.code, process:err())
end

describe("su-lua show #binary", function()
  it("lists a script's failures, finds each of its pages, and leaves the job as it was", function()
    local sim = servers.sim()
    run_recipe(sim, { "-o", "out.csv", "recipe.lua" })
    local function contents() return system.check { "sh", "-c", "cksum out.csv.job/*" } end
    local job, bought = contents(), #sim:log()
    local kinds = {}
    for _, failure in ipairs(jobs.records((show("--json", "out.csv.job")))) do
      kinds[failure.url:match("[^/]*$")] = failure.kind
    end
    assert.same({ none = "not_found", ["own-none"] = "not_found", ["2"] = "handler", ["3"] = "unexpected" }, kinds)
    assert.matches("product/2  handler: recipe.lua:%d+: no  %[2Jprice %(request %S+, billed%)\n", (show("out.csv")))

    for url, expected in pairs {
      ["HTTPS://Shop.test:443"] = { "Shop, page 1", "HTTP 200, text/html.* 5 credits, request .* s old" },
      ["https://shop.test/%70roduct/1?a=1&b=2#x"] = { "Oak Lamp", "chooses among 1 more" },
      ["https://shop.test/product/2"] = { "Oak Tray", "failed with handler" },
      ["https://shop.test/product/3"] = { "Torch", "failed with unexpected" },
      ["https://shop.test/product/4"] = { "Oak Basket", " 1 credit," },
      ["https://shop.test/none"] = { ".", "HTTP 404.*failed with not_found" },
    } do
      local out, err = show("-o", "out.csv", url)
      assert.matches(expected[1], out)
      assert.matches(expected[2], err)
    end
    assert.not_matches("chooses", (select(2, show("out.csv", "-p", "wait=8", "https://shop.test/product/1?a=1&b=2"))))
    assert.matches("Oak Vase", (show("out.csv", "-p", "wait=5", "-p", "js_render=true", "https://shop.test/product/9")))
    local out, err, code = show("out.csv", "https://shop.test/product/10")
    assert.same({ "", 2 }, { out, code })
    assert.matches("product/10 is not in the job", err)
    assert.matches("no job at other.csv.job", (select(2, show("other.csv"))))
    assert.same({ job, bought }, { contents(), #sim:log() })
  end)

  it("gives the bytes of fetch's pages to a pipe, and no escapes to a terminal", function()
    local api = servers.canned()
    local text, image = "<p>caf\195\169\27]0;x\7\r\n</p>", "\137PNG\r\n\26\n\0\255"
    local urls = {
      servers.answer(200, "Content-Type: text/html\n", text), servers.answer(200, "Content-Type: image/png\n", image),
    }
    for _, output in ipairs { "out.jsonl", "out.csv", "out/" } do
      api:run { "fetch", "-o", output, urls[1], urls[2] }
      assert.same({ text, image }, { show(output, urls[1]), (show(output, urls[2])) })
    end
    local screen = Terminal.start("su-lua show out/ " .. urls[1]).process:wait():out()
    assert.matches("<p>café ]0;x \r\n</p>", screen, 1, true)
    assert.matches("not text", Terminal.start("su-lua show out/ " .. urls[2]).process:wait():out())
  end)

  it("has the page on which a running job's handler hangs", function()
    system.write("hang.lua", [[require("su").crawl { start = "https://shop.test/",
      handlers = { start = function() io.stderr:write("hanging") io.read() end } }]])
    local job = system.start { system.bin, "--sim", "-o", "out.jsonl", "hang.lua", input = true }
    system.eventually(function() return job:err():find("hanging") end)
    assert.matches("Shop, page 1", (show("out.jsonl", "https://shop.test")))
    job.stdin:write("\n")
    assert.equal(0, job:wait().code)
  end)

  it("shows a round that is under way, with the pages that it lacks from the last", function()
    local sim, first, second = servers.sim(), "https://shop.test/product/1", "https://shop.test/product/2"
    sim:run { "fetch", "-o", "out.csv", first, second }
    assert.matches(", %d+ s old\n", (select(2, show("out.csv", first))))
    sim:run { "fetch", "-o", "out.csv", "--refresh", "0s", "--max-pages", 1, "--expect", "#nothing", first, second }
    assert.matches("^https://shop.test/product/1  unexpected[^\n]*\n$", (show("out.csv")))
    assert.matches("from the last whole round", (select(2, show("out.csv", second))))
    assert.matches("a new round: 0 done, 1 failed", sim:run { "status", "-o", "out.csv" }:out())
  end)

  it("does not upgrade a job of format 1", function()
    local path = system.write("any-name", system.read(system.root .. "/spec/format1/tree.csv.job"))
    local before = system.read(path)
    assert.equal(0, (select(3, show("any-name"))))
    assert.equal(before, system.read(path))
  end)

  it("has the failures of a job in Redis with their pages, and the pages of fetch", function()
    local sim, store = servers.sim(), servers.redis().url .. "#"
    run_recipe(sim, { "--store", store .. "a", "recipe.lua", "crawl only" })
    assert.matches("product/2  handler", (show("--store", store .. "a")))
    assert.matches("Oak Tray", (show(store .. "a", "https://shop.test/product/2")))
    assert.matches("only until its handler has succeeded", (select(2, show(store .. "a", "https://shop.test/"))))
    sim:run { "fetch", "--store", store .. "b", "https://shop.test/product/1" }
    assert.matches("Oak Lamp", (show(store .. "b", "https://SHOP.test/product/1")))
  end)
end)
