--- Paces Lua's collector for a `fetch` that parses nothing, whose heap holds little but its requests and a few pages.
---
--- Requests outlive any minor collection, so with small pages a tight, incremental one is cheapest. But Lua counts
--- bytes, and large pages would then set off a full collection every few pages. They get the room to die young.
local collector = {}

local SMALL_PAGE_BYTES, PAUSE_FOR_SMALL_PAGES, STEP_MULTIPLIER = 2 ^ 12, 160, 400

--- By how many percent the heap may grow before a full collection, for larger pages up to a mean size in bytes.
local PACES = {
  { up_to = 2 ^ 15, growth = 150 },
  { up_to = 2 ^ 19, growth = 300 },
  { up_to = math.huge, growth = 100 }, -- such pages are most of the heap
}

local MINOR_COLLECTIONS_PER_FULL, NEW_PAGE_WEIGHT = 3, 1 / 16

local mean_bytes, present_growth = 0, nil

function collector.start()
  collectgarbage("incremental", PAUSE_FOR_SMALL_PAGES, STEP_MULTIPLIER)
end

--- It never goes back to the first mode, since each change of mode costs a full collection.
---@param bytes integer
function collector.note_page(bytes)
  mean_bytes = mean_bytes + (bytes - mean_bytes) * NEW_PAGE_WEIGHT
  if not present_growth and mean_bytes <= SMALL_PAGE_BYTES then
    return
  end
  local index = 1
  while mean_bytes > PACES[index].up_to do
    index = index + 1
  end
  local growth = PACES[index].growth
  if growth ~= present_growth then
    present_growth = growth
    collectgarbage("generational", math.floor(growth / MINOR_COLLECTIONS_PER_FULL), growth)
    ---@diagnostic disable-next-line: param-type-mismatch (the newer way to set it would leave generational mode)
    collectgarbage("setpause", 100 + growth) -- which Lua goes by after a full collection that freed little
  end
end

return collector
