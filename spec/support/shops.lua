-- Shops behind an API, and a clock for su-lua, both of which a test moves from day to day.
local jobs = require "spec.support.jobs"
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"
local uv = require "luv"

local shops = { HOUR = 3600, DAY = 86400 }

local Shops = {}
Shops.__index = Shops

-- The default policy's choices, without its pauses.
local HASTY = 'return function(err, try) return require("su").policy.default(err, try) and { after = 0 } end'

-- A test sets `prices` and `pages` by URL; `troubles` by URL, by site or for "all" (see shop_server.lua); and `quota`,
-- the pages that are left for each run.
function shops.start()
  local port, link = system.free_port(), system.path()
  local self = setmetatable({ prices = {}, pages = {}, troubles = {}, offset = 0, link = link, heard = 0 }, Shops)
  self.server = system.start { "lua5.4", system.root .. "/spec/support/shop_server.lua", port, link }
  self.url, self.hasty = "http://127.0.0.1:" .. port, system.write(nil, HASTY)
  self.faketime = system.check { "sh", "-c", "echo /usr/lib/*/faketime/libfaketimeMT.so.1" }:match("%S+")
  servers.await_port(port, self.server)
  return self
end

-- Adds so many products to a site, at a price of 100, and their URLs to a list.
function Shops:stock(site, count, urls)
  urls = urls or {}
  for index = 1, count do
    table.insert(urls, ("https://%s/p/%d"):format(site, index))
    self.prices[urls[#urls]] = 100
  end
  return urls
end

function Shops:wait(seconds)
  self.offset = self.offset + seconds
end

function Shops:now()
  return os.time() + self.offset
end

-- Shows the server the world as it is now, and returns the command that runs su-lua at its time.
function Shops:command(words)
  local world = json.encode { prices = self.prices, pages = self.pages, troubles = self.troubles, quota = self.quota }
  local old = uv.fs_readlink(self.link)
  assert(uv.fs_symlink(system.write(nil, world), self.link .. ".new") and os.rename(self.link .. ".new", self.link))
  os.remove(old or "")
  return system.words(system.bin, words, { env = {
    SCRAPEUNBLOCKER_KEY = "secret-" .. self.server.pid, SCRAPEUNBLOCKER_BASE_URL = self.url,
    LD_PRELOAD = self.faketime, FAKETIME = ("%+d"):format(self.offset), FAKETIME_DONT_FAKE_MONOTONIC = "1",
    NO_FAKE_STAT = "1",
  } })
end

function Shops:start(words)
  return system.start(self:command(words))
end

function Shops:run(...)
  return self:start(system.words(...)):wait()
end

-- The flags of a run that does not wait long for anything.
function Shops:flags()
  return { "--concurrency", 10, "--policy", self.hasty, "--patience", 0.3, "--gate", "process" }
end

-- The records that a command prints.
function Shops:records(...)
  local process = self:run(...)
  assert(process.code == 0, process:err())
  return jobs.records(process:out())
end

-- The URLs that were billed since the last call, and how many requests were free.
function Shops:bill()
  local log, billed, free = self.server:out(), {}, 0
  for kind, url in log:sub(self.heard + 1):gmatch("(%l+) (%S+)\n") do
    billed[#billed + 1], free = kind == "billed" and url or nil, free + (kind == "free" and 1 or 0)
  end
  self.heard = #log
  return billed, free
end

function shops.list(name, urls)
  return system.write(name, table.concat(urls, "\n") .. "\n")
end

-- The rows of a file by their URLs, with the numbers of a table as such.
function shops.rows(name)
  local rows = {}
  for row in require("su").rows(system.path(name)) do
    assert(not rows[row.url], "written twice: " .. tostring(row.url))
    row.price, rows[row.url] = tonumber(row.price), row
  end
  return rows
end

-- Counts a file's rows by their price, or by their error's kind.
function shops.count(name)
  local counts = {}
  for _, row in pairs(shops.rows(name)) do
    local kind = row["error.kind"] ~= "" and row["error.kind"] or row.error and row.error.kind or row.price or "empty"
    counts[kind] = (counts[kind] or 0) + 1
  end
  return counts
end

return shops
