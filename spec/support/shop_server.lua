-- An API in ScrapeUnblocker's dialect for shops that change from day to day. See shops.lua. It reads its world through
-- a link whenever that has changed, and prints for each request whether it was billed, and its URL.
local cjson = require "cjson"
local uv = require "luv"

local world, version, billed

local function read_world()
  if uv.fs_readlink(arg[2]) ~= version then
    local file <close> = assert(io.open(arg[2], "rb"))
    world, version, billed = cjson.decode(file:read("a")), uv.fs_readlink(arg[2]), 0
  end
end

local PRODUCT = [[<html><title>%s</title><script type="application/ld+json">%s</script>
<h1>%s</h1><p class="price">$%.2f</p><button>Add to cart</button>]]

local function product_page(url, price)
  local name = "Lamp " .. url:match("//(.*)"):gsub("%W+", " ")
  local offer = { price = price, priceCurrency = "USD", availability = "https://schema.org/InStock" }
  return PRODUCT:format(name, cjson.encode { ["@type"] = "Product", name = name, offers = offer }, name, price)
end

local function listing(site)
  local links = {}
  for url in pairs(world.prices) do
    links[#links + 1] = url:match("//([^/]*)") == site and ('<a href="%s#%d">a</a>'):format(url, math.random(99)) or nil
  end
  table.sort(links)
  return "<html><h1>All lamps</h1>" .. table.concat(links)
end

local TROUBLES = {
  blocked = { 403, "Blocked" },
  slow = { 504, "Timeout" },
  down = { 503, "Upstream unavailable" },
  broken = { 500, "Internal error" },
  gone = { 404, "Not found", "X-Origin-Status: 404\r\n", billed = true },
  ["billed 503"] = { 200, "Sorry", "X-Origin-Status: 503\r\n", billed = true },
}

-- Returns the status, the body and further headers.
local function answer_for(url)
  local site, path = url:match("//([^/]*)([^#]*)")
  local trouble = world.troubles[url] or world.troubles[site] or world.troubles.all
  if world.quota and billed >= world.quota then
    return { 402, "Quota exceeded" }
  elseif trouble == "outage" then
    return { 503, "No server is available to handle this request." }
  elseif trouble == "wall" then
    return { 200, ("<html><h1>Back in ten minutes</h1>Reference %d for %s"):format(uv.hrtime(), url), billed = true }
  elseif TROUBLES[trouble] then
    return TROUBLES[trouble]
  end
  local price = world.prices[url]
  local body = world.pages[url] or path == "/" and listing(site) or price and product_page(url, price)
  return body and { 200, body, billed = true } or TROUBLES.gone
end

local function serve(connection, request)
  read_world()
  local url = request:match("[?&]url=([^& ]*)"):gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  local answer = answer_for(url)
  billed = billed + (answer.billed and 1 or 0)
  io.stdout:write(answer.billed and "billed " or "free ", url, "\n"):flush()
  connection:write(("HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n%s"):format(
    answer[1], answer[3] or "", #answer[2], answer[2]))
end

local server = uv.new_tcp()
server:bind("127.0.0.1", tonumber(arg[1]))
server:listen(512, function()
  local connection, request = uv.new_tcp(), ""
  server:accept(connection)
  connection:read_start(function(_, bytes)
    if not bytes then
      return connection:close()
    end
    request = request .. bytes
    if request:find("\r\n\r\n") then
      serve(connection, request)
      request = ""
    end
  end)
end)
uv.new_signal():start("sigpipe", function() end)
uv.run()
