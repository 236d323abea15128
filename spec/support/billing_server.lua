-- An API whose answers say what they cost: after 50 ms it bills the request's `bills`, or a call for each 20 of its
-- `max_reviews`. It prints each bill. With `as_list`, the pages are listed and not counted.
local uv = require "luv"

local function answer(request)
  local pages = tonumber(request:match("[?&]bills=(%d+)")) or (request:match("[?&]max_reviews=(%d+)") or 20) // 20
  local fetched = request:find("as_list=true") and "[" .. ("1"):rep(pages, ",") .. "]" or ("%d"):format(pages)
  local body = ('{"pagesFetched":%s}'):format(fetched)
  print(pages)
  io.stdout:flush()
  return ("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s"):format(#body, body)
end

local server = uv.new_tcp()
server:bind("127.0.0.1", tonumber(arg[1]))
server:listen(128, function()
  local connection, timer = uv.new_tcp(), uv.new_timer()
  server:accept(connection)
  connection:read_start(function(_, request)
    if not request then
      timer:close()
      return connection:close()
    end
    timer:start(50, 0, function() connection:write(answer(request)) end)
  end)
end)
uv.new_signal():start("sigpipe", function() end)
uv.run()
