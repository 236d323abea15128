-- Months of a daily job under seeded trouble. After every run, the rules of docs/rounds.md must hold, and `changes`
-- must tell each move of a price once. SU_SEEDS=1-50 runs more calendars.
local dates = require "su.util.feed_dates"
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local shops = require "spec.support.shops"
local system = require "spec.support.system"

local DAYS, SITES, PRODUCTS = 75, 5, 8

local CRAWL = [[
  local su = require "su"
  su.crawl { start = su.input(arg[1]), handlers = {
    start = function(page)
      for _, link in ipairs(page:html():select("a")) do page:follow(link, "product") end
    end,
    product = function(page)
      su.emit { url = page.url, price = su.price(page:html():get(".price")), fetched_at = page.fetched_at }
    end,
  } }]]

local EACH = [[
  local su = require "su"
  local urls = {}
  for row in su.input(arg[1]) do urls[#urls + 1] = row.url end
  for url, page in su.client():each(urls) do
    if page then su.emit { url = url, price = su.price(page:html():get(".price")), fetched_at = page.fetched_at } end
  end]]

local function fetch(...)
  return system.words({ "fetch", "-i", "in.csv" }, { ... })
end

-- Each gives the words before the flags, and those after them.
local SHAPES = {
  { "fetch", function() return fetch("--extract", "product"), {} end, "out.csv" },
  { "a crawl", function() return {}, { system.write("crawl.lua", CRAWL), "sites.txt" } end, "out.jsonl" },
  { "each", function() return {}, { system.write("each.lua", EACH), "in.csv" } end, "out.csv" },
  { "fetch without pages", function() return fetch("--extract", "product", "--no-keep-pages"), {} end, "out.jsonl" },
  { "fetch in Redis", function() return fetch("--extract", "product"), {} end, "out.csv", is_in_redis = true },
}

-- The same numbers on every Lua.
local function new_dice(seed)
  return function(most)
    seed = (seed * 48271 + 11) % 2147483647
    return math.floor(seed / 7) % most + 1
  end
end

local Calendar = {}
Calendar.__index = Calendar

function Calendar.new(shape, seed)
  local world = shops.start()
  local self = { world = world, dice = new_dice(seed * 7919), urls = {}, listed = {}, output = shape[3], ends = {} }
  self.is_script, self.told, self.had, self.good = not shape[1]:find("fetch"), {}, {}, {}
  self.lists_all = shape[1] == "a crawl"
  local sites = {}
  for site = 1, SITES do
    world:stock(("shop%d.test"):format(site), PRODUCTS, self.urls)
    sites[site] = ("https://shop%d.test/"):format(site)
  end
  shops.list("sites.txt", sites)
  for _, url in ipairs(self.urls) do
    self.listed[url], self.had[url] = "note", { [100] = true }
  end
  local before, after = shape[2]()
  self.job = shape.is_in_redis and servers.redis().url .. "#job" or self.output
  self.before = system.words(before, world:flags(), { "--refresh", "20h", "-o", self.output },
    shape.is_in_redis and { "--store", self.job } or {})
  self.after = after
  return setmetatable(self, Calendar)
end

function Calendar:write_input()
  local lines = { "url,note" }
  for _, url in ipairs(self.urls) do
    lines[#lines + 1] = self.listed[url] and url .. "," .. self.listed[url] or nil
  end
  shops.list("in.csv", lines)
end

-- Prices move, the user edits the list, and troubles of up to four days begin and end.
function Calendar:turn_to(day)
  local world, dice = self.world, self.dice
  for _, url in ipairs(self.urls) do
    if day > 1 and dice(8) == 1 then
      world.prices[url] = world.prices[url] + dice(20) - 10.5 + 50 * (world.prices[url] < 20 and 1 or 0)
      self.had[url][world.prices[url]] = true
    end
  end
  local edited = self.urls[dice(#self.urls)]
  if day > 1 and dice(3) == 1 then
    self.listed[edited] = (not self.listed[edited] or dice(2) == 1) and "note of day " .. day or nil
  end
  self:write_input()
  for name, last_day in pairs(self.ends) do
    world.troubles[name] = day <= last_day and world.troubles[name] or nil
  end
  local troubles = { "blocked", "slow", "down", "broken", "wall", "gone", "billed 503" }
  local name = ({ ("shop%d.test"):format(dice(SITES)), self.urls[dice(#self.urls)], "all" })[dice(9)]
  if name and day > 1 then
    world.troubles[name] = name == "all" and ({ "outage", "wall", "broken" })[dice(3)] or troubles[dice(#troubles)]
    self.ends[name] = day + dice(name == "all" and 2 or 4) - 1
  end
end

function Calendar:check_output(code, is_good_day)
  local world, rows = self.world, shops.rows(self.output)
  for url, row in pairs(rows) do
    local time = tonumber(row.fetched_at) or dates.span(row.fetched_at)
    assert.at_most(20 * shops.HOUR, math.abs(world:now() - time), url)
    if row.price or not self.is_script and tostring(row.ok) == "true" then
      assert.equal(world.prices[url], row.price, url)
      self.good[url] = row.price
    end
  end
  if is_good_day then
    assert.equal(0, code)
    for _, url in ipairs(self.urls) do
      assert.equal((self.listed[url] or self.lists_all) and world.prices[url] or nil, (rows[url] or {}).price, url)
    end
  end
  return rows
end

-- Each change must begin where the last one of its row has ended. After a whole round, they must end at its prices.
function Calendar:check_changes(rows, news)
  for _, record in ipairs(jobs.records(news)) do
    local url = record.url
    if record.change == "changed" then
      assert.same({ price = self.told[url] or record.old.price }, record.old, url)
      assert.is_true(self.had[url][record.new.price] and record.new.price ~= record.old.price, url)
      self.told[url] = record.new.price
    elseif not self.is_script then
      assert.truthy(record.change == "failed" or record.change == "recovered", record.change)
    end
  end
  for url, row in pairs(rows or {}) do
    self.told[url] = self.told[url] or row.price
    assert.equal(row.price or self.told[url], self.told[url], url)
  end
end

function Calendar:check_history()
  local kept = {}
  for _, record in ipairs(self.world:records("history", self.job)) do
    assert.is_true(record.price == nil or self.had[record.url][record.price], record.url)
    kept[record.url .. " " .. ("%.1f"):format(record.price or 0)] = true
  end
  for url, price in pairs(self.good) do
    assert.is_true(kept[url .. " " .. ("%.1f"):format(price)], url)
  end
end

-- Returns whether the run came to its end.
function Calendar:run(stop)
  local world, dice = self.world, self.dice
  world.quota = stop == "quota" and dice(30) or nil
  local budget = stop == "budget" and { "--max-credits", dice(30) } or {}
  local process = world:start(system.words(self.before, budget, self.after))
  if stop == "kill" then
    local wanted, count = dice(25), 0
    system.eventually(function()
      count = count + #world:bill()
      return count >= wanted or not process:running()
    end, nil, function() system.sleep(0.001) end)
    process:signal("kill")
  end
  local code = process:wait().code
  self.last = process:err()
  assert.truthy(code == 0 or code == 3 or code == 4 or code == 137 and stop == "kill", code)
  assert.truthy(code ~= 4 or stop or next(world.troubles), "it has stopped for nothing")
  local is_whole = code == 0 or code == 3
  local rows = is_whole and self:check_output(code, not (stop or next(world.troubles))) or nil
  local changes = world:run("changes", self.job)
  assert.equal(0, changes.code, changes:err())
  local is_same_round = self.news_day == self.day and changes:out() == self.news
  self:check_changes(rows, is_same_round and "" or changes:out())
  self.news_day, self.news = self.day, changes:out()
  self:check_history()
  world:bill()
  return is_whole
end

function Calendar:live()
  local world, dice = self.world, self.dice
  for day = 1, DAYS do
    self.day = day
    self:turn_to(day)
    local stop = day > 1 and ({ "budget", "quota", "kill", "skip" })[dice(12)] or nil
    if stop ~= "skip" and not self:run(stop) and stop and dice(2) == 1 then
      self:run()
    end
    world:wait(shops.DAY)
  end
end

local first, last = (os.getenv("SU_SEEDS") or "1-" .. #SHAPES):match("^(%d+)%-?(%d*)$")

describe("a daily job #binary #unsanitized #slow", function()
  for seed = tonumber(first), tonumber(last) or tonumber(first) do
    local shape = SHAPES[(seed - 1) % #SHAPES + 1]
    it(("of %s is right on every day of calendar %d"):format(shape[1], seed), function()
      local calendar = Calendar.new(shape, seed)
      local fine, problem = pcall(calendar.live, calendar)
      assert(fine, ("day %s: %s\n%s\n%s"):format(calendar.day, type(problem) == "table" and problem.message or problem,
        require("su.json").encode(calendar.world.troubles), calendar.last))
    end)
  end
end)
