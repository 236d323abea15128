-- Emits after its crawl, from a table.
local su = require "su"

local urls = {}
su.crawl {
  start = { "https://a.test/1", "https://a.test/2" },
  handlers = { start = function(page) table.insert(urls, page.url) end },
}
for _, url in ipairs(urls) do
  su.emit { url = url }
end
