-- Runs the Lua and shell examples of the manual against the simulator, and follows its links.
local lfs = require "lfs"
local system = require "spec.support.system"

local pages = { "README.md", "CHANGELOG.md" }
for name in lfs.dir(system.root .. "/docs") do
  pages[#pages + 1] = name:match("%.md$") and "docs/" .. name
end

local SOME_FAILED = 3
local SIMULATOR_PORT = "8640"

-- The examples that show a failing request on purpose: for each page, the URL that fails.
local FAILING_URLS = {
  ["docs/errors.md"] = "https://shop.test/no-such-page",
  ["docs/providers.md"] = "https://shop.test/none",
}

-- A script that raises, or leaves a crashed task behind, ends with 1 whatever became of its requests.
local function exit_code_of(page, code)
  local url = FAILING_URLS[page]
  if url and code:find(url, 1, true) then
    return SOME_FAILED
  end
  return 0
end

local RUNNERS = {}

function RUNNERS.lua(code)
  return system.run { system.bin, "--sim", system.write("example.lua", code) }
end

function RUNNERS.sh(code)
  -- The simulator's default port may be taken, so the example moves to a free one.
  local port = tostring(system.free_port())
  local script = code:gsub(SIMULATOR_PORT, port):gsub("su%-lua sim ", "%0--port " .. port .. " ")
  script = "trap 'kill $! 2> /dev/null || true' EXIT\n" .. script -- a failure must leave no simulator behind
  return system.run { "sh", "-ec", script, env = { PATH = system.bin:match("(.*)/") .. ":" .. os.getenv("PATH") } }
end

local function read(name)
  return assert(system.read(system.root .. "/" .. name), name)
end

-- Code has neither headings nor links, though a comment or a call may look like one.
local function without_code_blocks(text)
  return (text:gsub("\n```.-\n```", ""))
end

local function anchors_of(path)
  local anchors = {}
  for heading in without_code_blocks("\n" .. system.read(path)):gmatch("\n#+ ([^\n]*)") do
    anchors[heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

local function link_examples()
  system.check { "ln", "-s", system.root .. "/examples", system.path("examples") }
end

for _, page in ipairs(pages) do
  describe(page .. " #binary", function()
    local path = system.root .. "/" .. page
    local text = system.read(path)

    for position, language, code in text:gmatch("()\n```(%l+)\n(.-)\n```") do
      -- The scripts are what runs this test.
      if language == "lua" or language == "sh" and not code:find("scripts/") then
        local line = select(2, text:sub(1, position):gsub("\n", "")) + 1
        it(("has a working example at line %d"):format(line), function()
          link_examples()
          local process = RUNNERS[language](code)
          assert.equal(exit_code_of(page, code), process.code, process:err())
        end)
      end
    end

    if text:find("%]%(") then
      it("links only to what exists", function()
        for target, anchor in without_code_blocks(text):gmatch("%]%(([^)#]*)#?([^)]*)%)") do
          local linked = target == "" and path or path:match(".*/") .. target
          assert.truthy(lfs.attributes(linked), target)
          assert.truthy(anchor == "" or anchors_of(linked)[anchor], target .. "#" .. anchor)
        end
      end)
    end
  end)
end

describe("the manual #binary", function()
  it("has every page in the README's table", function()
    local contents = read("README.md"):match("\n## Manual\n.*")
    for _, page in ipairs(pages) do
      assert.truthy(page == "README.md" or contents:find("](" .. page .. ")", 1, true), page)
    end
  end)

  it("has a tutorial whose steps, taken in one folder, price every row, and whose script runs", function()
    link_examples()
    for code in read("docs/tutorial.md"):gmatch("\n```sh\n(.-)\n```") do
      local process = RUNNERS.sh(code)
      assert.equal(0, process.code, process:err())
    end
    local priced = 0
    for row in require("su").rows(system.path("prices.xlsx")) do
      priced = priced + (tonumber(row.price) and 1 or 0)
    end
    assert.equal(12, priced)

    local daily = read("docs/tutorial.md"):match("\n```text\n(#!/bin/sh.-)\n```")
      :gsub("/usr/local/bin", system.bin:match("(.*)/")):gsub("su%-lua fetch", "%0 --sim"):gsub("20h", "0s")
    system.write("watchlist.xlsx", read("examples/watchlist.xlsx"))
    system.write("key", "ZENROWS_API_KEY=unused\n")
    local process = system.run { "sh", system.write("daily", daily) }
    assert.same({ 0, "", "" }, { process.code, process:out(), process:err() })
    assert(os.remove(system.path("changes.xlsx")) and os.remove(system.path("watchlist.xlsx")))
    assert.equal(2, system.run({ "sh", system.path("daily") }).code)
    assert.is_nil(system.read(system.path("changes.xlsx")))
  end)

  it("names the version that is built in the changelog, the man page and the rockspec", function()
    local version = require("su").version
    assert.equal(version, read("CHANGELOG.md"):match("\n## (%d%S*)"))
    assert.equal(version, read("man/su-lua.1"):match('^%.TH [^\n]*"su%-lua (%S+)"'))
    assert.equal(version, read(("rockspec/su-lua-%s-1.rockspec"):format(version)):match('\nversion = "(.-)%-1"'))
  end)
end)
