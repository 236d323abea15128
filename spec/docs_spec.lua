-- Runs the Lua and shell examples of the manual against the simulator, and follows its links.
local lfs = require "lfs"
local system = require "spec.support.system"

local pages = { "README.md" }
for name in lfs.dir(system.root .. "/docs") do
  pages[#pages + 1] = name:match("%.md$") and "docs/" .. name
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
        it(("has a working example at line %d"):format(select(2, text:sub(1, position):gsub("\n", "")) + 1), function()
          system.check { "ln", "-s", system.root .. "/examples", system.path("examples") }
          local env = { PATH = system.bin:match("(.*)/") .. ":" .. os.getenv("PATH") }
          -- In a network of its own, since the simulator's default port may be taken.
          local shell = { "unshare", "-rn", "sh", "-ec", "PATH=$PATH:/usr/sbin ip link set lo up\n" .. code, env = env }
          local process = system.run(language == "sh" and shell
            or { system.bin, "--sim", system.write("example.lua", code .. "\nos.exit(0)") })
          assert.equal(0, process.code, process:err())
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
