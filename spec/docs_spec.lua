-- Runs the Lua and shell examples of the manual against the simulator, and follows its links.
local lfs = require "lfs"
local system = require "spec.support.system"

local pages = { "README.md" }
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

local function anchors_of(path)
  local anchors = {}
  for heading in (system.read(path) or ""):gmatch("\n#+ ([^\n]*)") do
    anchors[heading:lower():gsub("[^%w -]", ""):gsub(" ", "-")] = true
  end
  return anchors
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
          system.check { "ln", "-s", system.root .. "/examples", system.path("examples") }
          local process = RUNNERS[language](code)
          assert.equal(exit_code_of(page, code), process.code, process:err())
        end)
      end
    end

    if text:find("%]%(") then
      it("links only to what exists", function()
        for target, anchor in text:gmatch("%]%(([^)#]*)#?([^)]*)%)") do
          local linked = target == "" and path or path:match(".*/") .. target
          assert.truthy(lfs.attributes(linked), target)
          assert.truthy(anchor == "" or anchors_of(linked)[anchor], anchor)
        end
      end)
    end
  end)
end
