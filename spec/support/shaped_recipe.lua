-- A script whose shape is given as JSON in arg[1]; see any_stop_spec.lua. The environment says how this run differs
-- from the others: ORDER shuffles the crawls, and QUIT is "exit N" or "error N", for the Nth page.
local su = require "su"

local shape = su.json.decode(arg[1])
local client = su.client()
local collected, handled = {}, 0
local quit_by, quit_at = (os.getenv("QUIT") or ""):match("(%l+) (%d+)")

local function record(fields)
  if shape.collects then
    collected[#collected + 1] = fields
  else
    su.emit(fields)
  end
end

local function count_page()
  handled = handled + 1
  if handled == tonumber(quit_at) then
    return quit_by == "exit" and os.exit(1) or su.spawn(function() os.exit(0) end)
  end
end

local function rows_of(site)
  local rows = {}
  for index = 1, shape.rows do
    local number = shape.repeats and index % (shape.rows - 5) or index
    local query = shape.failures and number % 7 == 0 and "?sim_error=not_found" or ""
    rows[index] = { url = ("https://%s/row/%d%s"):format(site, number, query), data = index }
  end
  local index = 0
  local function next_row()
    index = index + 1
    if index % 10 == 0 then
      su.sleep(0.001)
    end
    if quit_by == "error" and index == tonumber(quit_at) then
      error("the input broke")
    end
    return rows[index]
  end
  return shape.iterator and next_row or rows
end

local SPELLINGS = { "/item/%d?a=1&b=2", "/item/%d?b=2&a=1#top", "/it%%65m/%d?a=1&utm_source=x&b=2" }

local function crawl(site)
  su.crawl {
    start = rows_of(site),
    client = client,
    keep_pages = shape.keep_pages,
    rerun = shape.rerun,
    on_error = function(err, link) record { site = site, row = link.data, error = err.kind } end,
    handlers = {
      start = function(page)
        count_page()
        local fields = { site = site, row = page.data, bytes = #page.body }
        if shape.requests then
          local part = client:fetch(("https://%s/part/%d"):format(site, page.data))
          fields.part = part and #part.body or "missing"
        end
        if shape.sleeps and page.data % 3 == 0 then
          su.sleep(0.01)
        end
        record(fields)
        assert(not (shape.failures and page.data % 11 == 0), "an unlucky row")
        for link = 1, shape.follows and 3 or 0 do
          page:follow(SPELLINGS[link]:format((page.data + link) % 20), "item")
        end
      end,
      item = function(page)
        count_page()
        record { site = site, item = page.url:match("/(%d+)") }
      end,
    },
  }
end

if shape.asks_first then
  local home = client:fetch("https://home.test/")
  record { home = home and #home.body or "missing" }
end

local sites = {}
math.randomseed(tonumber(os.getenv("ORDER")))
for index = 1, shape.crawls do
  table.insert(sites, math.random(index), "site" .. index .. ".test")
end
su.run(function()
  for _, site in ipairs(sites) do
    local task = su.spawn(crawl, site)
    if not shape.side_by_side then
      task:wait()
    end
  end
end)

table.sort(collected, function(a, b) return su.json.encode(a) < su.json.encode(b) end)
for _, fields in ipairs(collected) do
  su.emit(fields)
end
