-- Three pages. With KILLED set, it dies once a round has moved the last output away, and not yet its own into place.
local su = require "su"

if os.getenv("KILLED") then
  local rename = os.rename
  rawset(os, "rename", function(from, to)
    return from:find("round/out%.csv$") and not to:find("round") and os.execute("kill -9 $PPID") or rename(from, to)
  end)
end

su.crawl {
  start = { "https://a.test/1", "https://a.test/2", "https://a.test/3" },
  handlers = { start = function(page) su.emit { url = page.url, request_id = page.request_id } end },
}
