--- The sitemaps that are still to be read. They come depth first and in the order written, so that each run gets the
--- same rows, and a few are fetched ahead. The rest wait in a temporary file.
local Queue = require "su.util.queue"
local identity = require "su.request.identity"

--- Enough is fetched ahead to hold so many pages, but no more than so many bytes.
local PAGES_AHEAD, BYTES_AHEAD = 2048, 16 * 2 ^ 20

---@class su.SitemapQueue
---@field private fetcher su.SitemapFetcher
---@field private counts su.Counts
---@field private levels { unasked: integer, asked: su.Queue }[] By depth.
---@field private read integer Sitemaps of pages. The next two are of those too.
---@field private most_pages integer
---@field private most_bytes integer
local SitemapQueue = {}
SitemapQueue.__index = SitemapQueue

---@param fetcher su.SitemapFetcher
---@param counts su.Counts
---@return su.SitemapQueue
function SitemapQueue.new(fetcher, counts)
  local self = { fetcher = fetcher, counts = counts, levels = {}, read = 0, most_pages = 1, most_bytes = 1 }
  return setmetatable(self, SitemapQueue)
end

--- Whether a sitemap is too large to have another in memory beside it.
---@param request su.SitemapRequest
---@return boolean
function SitemapQueue.is_large(request)
  return #request.page.body > BYTES_AHEAD
end

--- Adds a sitemap, unless it has been added before.
---@param url string
---@param depth integer From 1.
function SitemapQueue:add(url, depth)
  if self.counts:add("sitemap " .. identity.of_url(url)) > 1 then
    return
  end
  for missing = #self.levels + 1, depth do
    self.levels[missing] = { unasked = 0, asked = Queue.new() }
  end
  self.levels[depth].unasked = self.levels[depth].unasked + 1
  self.counts:push(depth, url)
end

--- The depth of the next sitemap, if there is one, and whether that has been asked for.
---@return integer?
---@return boolean?
function SitemapQueue:peek()
  for depth = #self.levels, 1, -1 do
    local level = self.levels[depth]
    if level.unasked + level.asked.size > 0 then
      return depth, level.asked.size > 0
    end
  end
end

--- Learns how large this site's sitemaps are.
---@param pages integer
---@param bytes integer
function SitemapQueue:note(pages, bytes)
  self.read = self.read + 1
  self.most_pages, self.most_bytes = math.max(self.most_pages, pages), math.max(self.most_bytes, bytes)
end

--- Asks for the next sitemap, and for those after it as far as the earlier ones show that to be worth it.
---@param needed? integer Pages, if there is a limit to them.
function SitemapQueue:ask_ahead(needed)
  local depth = self:peek()
  local level = self.levels[depth]
  -- A site's first sitemaps are often its smallest, so with a limit they are trusted slowly.
  local most = math.min(self.read / (needed and 4 or 1), BYTES_AHEAD / self.most_bytes,
    math.min(needed or PAGES_AHEAD, PAGES_AHEAD) / self.most_pages)
  while depth and level.unasked > 0
    and (level.asked.size == 0 or level.asked.size + 1 <= most and self.fetcher.batch:room() > 0) do
    level.unasked = level.unasked - 1
    level.asked:push(self.fetcher:start(self.counts:pop(depth) --[[@as string]]))
  end
end

--- Takes the next sitemap, which must have been asked for, and waits for its answer.
---@return su.SitemapRequest
function SitemapQueue:take()
  local request = self.levels[self:peek()].asked:pop()
  self.fetcher:await(request)
  return request
end

return SitemapQueue
