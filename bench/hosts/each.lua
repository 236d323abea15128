-- The work of `su-lua fetch`, through client:each.
local su = require "su"

return function(list, output)
  local file = assert(io.open(output, "w"))
  for url, page in su.client { concurrency = 400 }:each(io.lines(list)) do
    file:write(su.json.line { url = url, ok = true, status = page.status, attempts = page.attempts, body = page.body })
  end
  file:close()
end
