-- A sitemap, feed or list gives sound entries or a problem, and the same ones wherever its pieces end.
local dates = require "su.util.feed_dates"
local gzip = require "su.util.gzip"
local sitemap_entries = require "su.sitemap.entries"

local FRAMES = {
  { "<urlset>", "</urlset>" },
  { "<urlset><url><loc>/a</loc><lastmod>", "</lastmod></url></urlset>" },
  { "<s:sitemapindex>", "</s:sitemapindex>" },
  { "<rss><channel>", "</channel></rss>" },
  { "<rss><channel><item><link>/a</link><pubDate>", "</pubDate></item></channel></rss>" },
  { "<feed>", "</feed>" },
  { "https://a.test/\n", "" },
}

local whole_pieces = gzip.pieces

-- The first piece must show the format.
local function short_pieces(start, step)
  return function(body)
    local taken = 0
    return function()
      local piece = body:sub(taken + 1, taken == 0 and #start or taken + step)
      taken = taken + #piece
      return piece ~= "" and piece or nil
    end
  end
end

-- Nil if there is a problem.
local function transcript(body, pieces)
  gzip.pieces = pieces
  local next_entries, seen = sitemap_entries.of { body = body, final_url = "https://a.test/map.xml" }, {}
  while true do
    local entries, problem = next_entries()
    if not entries then
      assert(utf8.len(problem or ""), problem)
      return not problem and table.concat(seen, "\0") or nil
    end
    for _, entry in ipairs(entries) do
      local first, last = dates.span(entry.lastmod or "")
      assert(entry.location:find("^%S") and (first == nil or first <= last))
      seen[#seen + 1] = ("%s %s %s"):format(entry.location, entry.base, entry.lastmod)
      assert(utf8.len(seen[#seen]))
    end
  end
end

return function(bytes)
  transcript(bytes, whole_pieces)
  local start, finish = table.unpack(FRAMES[(bytes:byte() or 0) % #FRAMES + 1])
  local body = start .. bytes:sub(2) .. finish
  local whole = transcript(body, whole_pieces)
  if utf8.len(body) and not body:find("\27") then -- or the first piece would decide the charset
    assert(whole == transcript(body, short_pieces(start, #body % 13 + 1 + #body // 100)), "the pieces matter")
  end
end
