-- Jobs and caches that 0.2.0 left half done finish with each row once, and with nothing bought again.
-- spec/format3/make.lua wrote the files. These tests look only at outputs and bills, so that they outlast any layout.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"
local tables = require "spec.support.tables"

local FETCH, SELECT = { "fetch", "-i", "list.csv" }, { "fetch", "-i", "list.csv", "--select", "heading=h1" }
-- The fixtures grow older every day, and no new round may fall due.
local SAME_ROUND = { "--refresh", "36500d", provider = "zenrows" }

local function file(name)
  return system.read(system.path(name))
end

local function sorted(list)
  table.sort(list)
  return list
end

local function lines_of(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  return lines
end

local function numbered(form, last, ...)
  local list = { ... }
  for number = 1, last do
    list[#list + 1] = form:format(number)
  end
  return sorted(list)
end

local function csv_records(name)
  local rows, records = tables.read(name).rows, {}
  for index = 2, #rows do
    records[index - 1] = {}
    for column, heading in ipairs(rows[1]) do
      records[index - 1][heading] = rows[index][column]
    end
  end
  return records
end

local function records_of(name)
  return name:find("csv$") and csv_records(name) or jobs.records(file(name))
end

describe("what format 3 stored #binary", function()
  local sim

  local function restore(name)
    sim = servers.sim { page_bytes = 200 }
    system.check { "sh", "-c", 'cp -r "$0"/*.* "$0/$1"/. .', system.root .. "/spec/format3", name }
  end

  -- Runs a command twice. After each run, both releases together must have asked for each of `urls` once.
  local function finish(words, code, urls, check)
    for _ = 1, 2 do
      local process = sim:run(words)
      assert.equal(code, process.code, process:err())
      local bought = lines_of(file("bought"))
      for _, request in ipairs(sim:log()) do
        table.insert(bought, request.params.url)
      end
      assert.same(urls, sorted(bought))
      check(process)
    end
  end

  local function redis_job()
    return { "--store", servers.redis { "--dir", system.path("") }.url .. "#job", "-o", "out.jsonl" }
  end

  it("gives the history what its output and its previous output have, before and after it is converted", function()
    restore("round_select")
    system.write("out.previous.csv", (file("out.previous.csv"):gsub("(\nhttps://a.test/6,[^,]*,)[^,]*", "%1older")))
    local function headings()
      local found = {}
      for index, record in ipairs(jobs.records(sim:run { "history", "out.csv", "https://a.test/6" }:out())) do
        found[index] = record.code .. " " .. record.heading
      end
      return found
    end
    local before = headings()
    assert.equal(2, #before)
    assert.matches("^c%d+ older$", before[1])
    for _ = 1, 2 do
      assert.equal(3, sim:run(system.words(SELECT, { "-o", "out.csv", "--refresh", "0s", provider = "zenrows" })).code)
      assert.equal("", sim:run { "changes", "out.csv" }:out())
    end
    assert.same(before, headings())
  end)

  describe("for fetch", function()
    -- The list has 14 rows: two repeat an earlier one, and one is a 404.
    local rows, urls, seen = {}, {}, {}
    for code, url in system.read(system.root .. "/spec/format3/list.csv"):gmatch("(c%d+),(%S+)") do
      rows[#rows + 1] = ("%s %s %s"):format(code, url, url:find("404") and "failed" or "ok")
      urls[#urls + 1], seen[url] = not seen[url] and url or nil, true
    end
    table.sort(rows)
    table.sort(urls)

    -- `text_of` gives the part of a good record that must name its page.
    local function check_rows(records, text_of)
      local found = {}
      for index, record in ipairs(records) do
        local is_ok = tostring(record.ok):lower() == "true"
        found[index] = ("%s %s %s"):format(record.code, record.url, is_ok and "ok" or "failed")
        if is_ok then
          assert.matches(record.url .. "%f[%D]", text_of(record))
        end
      end
      assert.same(rows, sorted(found))
    end

    local function body(record) return record.body end
    local function heading(record) return record.heading end

    for _, case in ipairs {
      { "finishes a job whose last answers were only in the inbox and in SQLite's log", "killed", "out.jsonl" },
      { "finishes a CSV that the budget had stopped", "csv", "out.csv" },
      { "goes back to the job that a killed --fresh had set aside", "fresh", "out.jsonl" },
    } do
      it(case[1], function()
        restore(case[2])
        finish(system.words(FETCH, "-o", case[3]), 3, urls, function() check_rows(records_of(case[3]), body) end)
      end)
    end

    it("finishes a folder that the budget had stopped", function()
      restore("folder")
      finish(system.words(FETCH, "-o", "out/"), 3, urls, function()
        check_rows(records_of("out/index.jsonl"), function(record) return file("out/" .. record.file) end)
      end)
    end)

    for _, case in ipairs { { "round_select", SELECT, "csv", heading }, { "round_fetch", FETCH, "jsonl", body } } do
      local output, previous = "out." .. case[3], "out.previous." .. case[3]
      it("finishes a round of " .. output .. ", and keeps the one before as the previous", function()
        restore(case[1])
        local last = file(output)
        assert.are_not.equal(last, file(previous))
        finish(system.words(case[2], SAME_ROUND, "-o", output), 3, urls, function()
          check_rows(records_of(output), case[4])
          assert.equal(last, file(previous))
          assert.are_not.equal(last, file(output))
        end)
      end)
    end

    for _, case in ipairs { { "redis_fetch", FETCH, body }, { "redis_select", SELECT, heading } } do
      it("finishes " .. table.concat(case[2], " ") .. " in Redis", function()
        restore(case[1])
        finish(system.words(case[2], redis_job()), 3, urls, function() check_rows(records_of("out.jsonl"), case[3]) end)
      end)
    end

    it("serves a cache of format 2", function()
      restore("cache")
      -- A cache keeps no failure, so the 404 is left out.
      system.write("list.csv", (file("list.csv"):gsub("[^\n]*404\n", "")))
      system.write("bought", (file("bought"):gsub("[^\n]*404\n", "")))
      local good = lines_of((table.concat(urls, "\n"):gsub("[^\n]*404", "")))
      finish(system.words(FETCH, "--cache", "cache.db"), 0, good, function(process)
        local records = jobs.records(process:out())
        assert.equal(13, #records)
        for _, record in ipairs(records) do
          assert.matches(record.url .. "%f[%D]", record.body)
        end
      end)
    end)
  end)

  describe("for a script", function()
    local TREE = numbered("https://a.test/%d?sim_echo=1", 15, "https://a.test/404?sim_status=404")

    local function check_tree(text, country)
      local expected = { { name = "before" }, { name = "after" } }
      for number = 1, 15 do
        local parent = number > 1 and math.floor(number / 2) or nil
        table.insert(expected, { name = number, parent = parent, country = country })
      end
      assert.same(jobs.sorted(expected), jobs.sorted(jobs.records(text)))
    end

    it("finishes a crawl, with the page that its handler had failed on", function()
      restore("tree")
      finish({ "-o", "out.jsonl", "tree.lua" }, 3, TREE, function() check_tree(file("out.jsonl")) end)
    end)

    for _, option in ipairs { "rerun", "keep_pages" } do
      it("finishes a crawl with " .. option .. " = false, and runs no handler again that had succeeded", function()
        restore("tree_" .. option)
        finish({ "-o", "out.jsonl", "tree.lua", option }, 3, TREE, function()
          check_tree(file("out.jsonl"))
          assert.same(numbered("%d", 15), sorted(lines_of(file("handled"))))
        end)
      end)
    end

    it("finishes a crawl that has a --store and no -o", function()
      restore("store")
      finish({ "--store", "tree.db", "tree.lua" }, 3, TREE, function(process) check_tree(process:out()) end)
    end)

    it("finishes a crawl with parameters in Redis", function()
      restore("redis_tree")
      finish(system.words(redis_job(), "tree.lua", "params"), 3, TREE, function()
        check_tree(file("out.jsonl"), "DE")
      end)
    end)

    it("keeps the answers to a recipe's parameters, to a handler's own requests and to those outside", function()
      restore("requests")
      local expected = {
        { name = "before", country = "FR" }, { name = "each1" }, { name = "each2" }, { name = "after", country = "FR" },
      }
      for number = 1, 7 do
        table.insert(expected, { name = tostring(number), country = "DE" })
        table.insert(expected, { name = "own" .. number, country = "US" })
      end
      local urls = {}
      for index, record in ipairs(expected) do
        urls[index] = ("https://a.test/%s?sim_echo=1"):format(record.name)
      end
      finish({ "-o", "out.jsonl", "requests.lua" }, 0, sorted(urls), function()
        assert.same(jobs.sorted(expected), jobs.sorted(records_of("out.jsonl")))
      end)
    end)

    it("moves a round into place that was killed on the way", function()
      restore("promotion")
      local last, urls = file("out.previous.csv"), numbered("https://a.test/%d", 3)
      assert.is_nil(file("out.csv"))
      finish(system.words(SAME_ROUND, "-o", "out.csv", "promoted.lua"), 0, urls, function()
        assert.equal(table.concat(urls, " "), tables.column(tables.read("out.csv"), "url"))
        assert.equal(last, file("out.previous.csv"))
        assert.are_not.equal(last, file("out.csv"))
      end)
    end)
  end)
end)
