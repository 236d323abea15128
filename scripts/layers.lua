--- Checks that imports run one way: lua5.4 scripts/layers.lua FILE...
--- A part of lua/su is a folder or a single file. It may require its own modules, and the parts on earlier lines.
local LAYERS = {
  "core.lua native/",
  "util/ json.lua providers.lua",
  "errors.lua",
  "runtime/ policy.lua",
  "hosts/ html/ sim/",
  "extract/",
  "html.lua",
  "xml.lua formats/",
  "request/",
  "compare/ direct/ store/",
  "providers/ routes/",
  "client.lua crawl/",
  "history/",
  "sitemap/ job/ contract/",
  "test/ diff/",
  "test.lua",
  "su.lua",
  "cli/",
}

---@type table<string, integer>
local heights = {}
for height, layer in ipairs(LAYERS) do
  for part in layer:gmatch("%S+") do
    heights[part] = height
  end
end

---@param module string
---@return string
local function part_of(module)
  local folder = module:match("^su%.([%w_]+)%.")
  return folder and folder .. "/" or module:match("[%w_]+$") .. ".lua"
end

local is_fine = true
for _, path in ipairs(arg) do
  local own, number = part_of((path:match("^lua/(.*)%.lua$"):gsub("/", "."))), 0
  for line in io.lines(path) do
    number = number + 1
    for module in line:gmatch("require[ (]+[\"'](su%f[.\"'][%w_.]*)") do
      local part = part_of(module)
      if part ~= own and (heights[part] or math.huge) >= (heights[own] or 0) then
        io.stderr:write(("%s:%d: %s is not below %s in scripts/layers.lua\n"):format(path, number, part, own))
        is_fine = false
      end
    end
  end
end
os.exit(is_fine)
