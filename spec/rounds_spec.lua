-- --refresh: a finished job comes round again. An age of 0 makes every finished job old enough.
local jobs = require "spec.support.jobs"
local lfs = require "lfs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function new_folder()
  local folder = system.path()
  assert(lfs.mkdir(folder))
  return folder
end

local function names_in(folder)
  local names = {}
  for name in lfs.dir(folder) do
    names[#names + 1] = name ~= "." and name ~= ".." and name or nil
  end
  table.sort(names)
  return table.concat(names, " ")
end

describe("a round #binary", function()
  for _, case in ipairs {
    { "out.jsonl", {}, "out.jsonl out.jsonl.job out.previous.jsonl" },
    { "out.csv", { "--select", "title=title" }, "out.csv out.csv.job out.previous.csv" },
  } do
    it("of " .. case[1] .. " replaces the last one only when it is whole, and keeps no more than that", function()
      local sim, folder, input = servers.sim(), new_folder(), jobs.list(12)
      local output, previous = folder .. "/" .. case[1], folder .. "/" .. case[1]:gsub("%.", ".previous.")
      local function run(...)
        return sim:run(system.words({ "fetch", "-i", input, "-o", output, provider = "zenrows" }, case[2], { ... }))
      end
      assert.equal(4, run("--refresh", "0s", "--max-credits", 5).code)
      assert.same({ 0, 12 }, { run("--refresh", "0s").code, sim:stats().requests })
      local first = system.read(output)
      assert.matches("a new one starts at 20 hours", run("--refresh", "20h"):err())
      assert.matches("the pages of .* are %d+ s old", run("-q"):err())
      assert.equal(12, sim:stats().requests)

      assert.matches("stays as it was until", run("--refresh", "0s", "--max-credits", 5):err())
      assert.equal(0, run("--refresh", "0s", "--max-pages", 8).code)
      assert.same({ first, 20 }, { system.read(output), sim:stats().requests })
      assert.same({ 0, 24 }, { run("--refresh", "20h").code, sim:stats().requests })
      assert.equal(first, system.read(previous))

      local second = system.read(output)
      assert.are_not.equal(first, second) -- by their request ids
      assert.same({ 0, 24, second }, { run("--refresh", "20h").code, sim:stats().requests, system.read(output) })
      assert.same({ 0, 36, second }, { run("--refresh", "0s").code, sim:stats().requests, system.read(previous) })
      assert.equal(case[3], names_in(folder))
    end)
  end

  it("is completed by the next run, wherever its moving in was cut short", function()
    local sim, input = servers.sim(), jobs.list(3)
    for renames = 0, 1 do
      local output = new_folder() .. "/out.csv"
      local script = system.write("killed.lua", [[
        local left, rename = tonumber(arg[2]), os.rename
        function os.rename(from, to)
          if left and to:find("csv$") then
            left = left > 0 and left - 1 or os.execute("kill -9 $PPID")
          end
          return rename(from, to)
        end
        local su = require "su"
        su.crawl { start = su.input(arg[1]), handlers = { start = function(p) su.emit { id = p.request_id } end } }]])
      local function run(age, limit)
        return sim:run { "-o", output, "--refresh", age, script, input, limit, provider = "zenrows" }.code
      end
      sim:control("reset", "")
      assert.equal(0, run("0s"))
      local first = system.read(output)
      assert.are_not.equal(0, run("0s", renames))
      assert.same({ 0, 6 }, { run("1h"), sim:stats().requests })
      assert.equal(first, system.read((output:gsub("csv$", "previous.csv"))))
      assert.equal("out.csv out.csv.job out.previous.csv", names_in(output:match(".*/")))
    end
  end)

  it("keeps the last prices if every page fails, and takes nothing from the cache", function()
    local sim, output = servers.sim(), new_folder() .. "/out.jsonl"
    local words = {
      "fetch", "-o", output, "--refresh", "0s", "--cache", system.path(), "--policy", system.write(nil, "return false"),
      "-i", jobs.list(3),
    }
    assert.equal(0, sim:run(words).code)
    local first = system.read(output)
    sim:set { fail = 1 }
    assert.same({ 3, first }, { sim:run(words).code, system.read(output) })
    sim:set { fail = 0 }
    assert.same({ 0, 9 }, { sim:run(words).code, sim:stats().requests })
  end)

  it("does not overwrite a file of the user's, and knows the routes of the last one", function()
    local sim, folder = servers.sim(), new_folder()
    local words = { "fetch", "-o", folder .. "/out.jsonl", "--refresh", "0s", "--routes", "all", provider = "zenrows" }
    for id = 1, 5 do
      table.insert(words, "https://both-1.test/p/" .. id)
    end
    assert.equal(0, sim:run(words).code)
    local sends = sim:stats().sends
    assert(os.rename(system.write(nil, "mine"), folder .. "/out.previous.jsonl"))
    assert.matches("out.previous.jsonl is in the way", sim:run(words):err())
    os.remove(folder .. "/out.previous.jsonl")
    assert.same({ 0, sends + 5 }, { sim:run(words).code, sim:stats().sends })
  end)

  it("buys only the pages whose lastmod has changed, if it is to trust that", function()
    local api, output, list = servers.canned(), system.path("site.jsonl"), system.path()
    local pages = { servers.answer(200, "", "one"), servers.answer(200, "", "two") }
    local function publish(dates)
      local body = ("<urlset><url><loc>%s</loc><lastmod>%s</lastmod></url><url><loc>%s</loc><lastmod>%s</lastmod></url>"
        .. "</urlset>"):format(pages[1], dates[1], pages[2], dates[2])
      assert(os.rename(servers.answer(200, "", body):match("test(/.*)"), list))
    end
    local script = system.write("site.lua", [[
      local su = require "su"
      su.crawl { start = su.sitemap(arg[1], { trust_lastmod = "7d" }), handlers = { start = function(page)
        su.emit { body = page.body, credits = page.credits }
      end } }]])
    for _, round in ipairs {
      { { "2026-01-01", "2026-01-01" }, 1, 1 }, { { "2026-01-01", "2026-01-02" }, 0, 1 },
      { { "2026-01-01", "2026-01-02" }, 0, 0 },
    } do
      publish(round[1])
      local process = api:run { "-o", output, "--refresh", "0s", script, "http://canned.test" .. list }
      assert.same(jobs.sorted { { body = "one", credits = round[2] }, { body = "two", credits = round[3] } },
        jobs.sorted(jobs.records(system.read(output))))
      assert.matches(("; %d credit"):format(1 + round[2] + round[3]), process:err())
    end
  end)

  it("asks a site whether a page has changed, and keeps a folder's old bodies for one round", function()
    local root, output = new_folder(), new_folder() .. "/pages/"
    system.check { "chmod", "a+x", root:match("(.*)/"), root }
    local site = servers.nginx {
      http = ("log_format s $status; server { listen 127.0.0.1:$port; root %s; access_log $prefix/s s; }"):format(root),
    }
    local function round(text)
      local file = assert(io.open(root .. "/b.txt", "w"))
      assert(file:write(text) and file:close())
      return system.run {
        system.bin, "fetch", "--provider", "direct", "--allow-private", "--no-robots", "--delay", 0, "--refresh", "0s",
        "-v", "-o", output, site.url .. "/a.txt", site.url .. "/b.txt",
      }:err()
    end
    assert(os.rename(system.write(nil, "same"), root .. "/a.txt"))
    round("1")
    for _, text in ipairs { "22", "333" } do
      local log = round(text)
      assert.matches("a.txt route=direct status=304 kind=ok", log)
      assert.matches("b.txt route=direct status=200 kind=ok", log)
    end
    local bodies = {}
    for name in names_in(output):gmatch("%S+%.txt") do
      bodies[system.read(output .. name)] = true
    end
    assert.same({ same = true, ["22"] = true, ["333"] = true }, bodies)
    assert.matches("^.job a%S+ b%S+ b%S+ index.jsonl index.previous.jsonl$", names_in(output))
  end)
end)
