-- A tree of 31 pages. With BROKEN set, the handler raises on the third. Page 16 links to arg[1], if given.
local su = require "su"

su.emit { url = "before" }
su.crawl {
  start = "https://a.test/1",
  handlers = {
    start = function(page)
      local number = tonumber(page.url:match("%d+"))
      assert(number ~= 3 or not os.getenv("BROKEN"), "broken")
      su.emit { url = page.url }
      for child = 2 * number, math.min(2 * number + 1, 31) do
        page:follow(child .. (child % 2 == 0 and "#top" or ""))
      end
      page:follow(number == 16 and arg[1] or "1")
    end,
  },
}
su.emit { url = "after" }
