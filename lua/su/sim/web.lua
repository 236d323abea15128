-- The web that the simulator serves: saved pages, the shops, and a generated page for everything else.

local html = require "su.sim.html"
local json = require "su.sim.json"
local media = require "su.sim.media"
local native = require "su.native.sim"
local refusals = require "su.sim.refusals"
local shop = require "su.sim.shop"
local url = require "su.sim.url"

---@class su.sim.Page
---@field status integer
---@field type string
---@field body string
---@field url? string where it was found
---@field first_status? integer of a redirect that led to it
---@field headers? table<string, string>
---@field kind? string what a parser would call it
---@field data? table what a parser would find in it

local ROBOTS = "User-agent: *\nDisallow: /cart\n"

local LATIN1_PAGE = '<html><head><meta charset="iso-8859-1"><title>Cr\xE8me br\xFBl\xE9e</title></head>'
  .. "<body><h1>Cr\xE8me br\xFBl\xE9e</h1></body></html>\n"

local TYPES = {
  css = "text/css", csv = "text/csv", gif = "image/gif", jpeg = "image/jpeg", jpg = "image/jpeg", json = json.TYPE,
  pdf = "application/pdf", png = "image/png", svg = "image/svg+xml", txt = "text/plain", webp = "image/webp",
  xml = "application/xml",
}

local FILLER = [[
<section class="entry" data-note='a "quoted" remark'>
  <h2><a href="/more?from=page&amp;sort=new" title="Read on">Crème brûlée – naïve, but good</a></h2>
  <p>Heat the cream, whisk in the yolks and the sugar, and bake it low until the middle barely trembles.
  Chill it overnight, then burn the top just before serving. From <span class="price">€4.50</span> in 東京.</p>
</section>
]]

local function type_of(path)
  return TYPES[path:lower():match("%.(%w+)$")]
end

local function read_inside(folder, path)
  local resolved = native.realpath(folder .. path)
  local prefix = folder:gsub("/?$", "/", 1)
  if not resolved or resolved:sub(1, #prefix) ~= prefix then return nil end
  local file = io.open(resolved, "rb")
  if not file then return nil end
  local body = file:read("a")
  file:close()
  return body
end

local function saved_page(folder, target)
  local path = native.unescape(target.path)
  local body = read_inside(folder, path) or read_inside(folder, path .. "/index.html")
  -- No charset: a saved page declares its own.
  return body and { status = 200, type = type_of(path) or "text/html", body = body }
end

local function generated_page(target, size)
  local content_type = type_of(target.path)
  if content_type == "image/png" then return { status = 200, type = content_type, body = media.png(target.text) } end
  if content_type == "image/jpeg" then return { status = 200, type = content_type, body = media.JPEG } end
  if content_type == "application/pdf" then return { status = 200, type = content_type, body = media.PDF } end

  local opening = html.opening(target.site) .. "<h1>" .. html.escape(target.text) .. "</h1>\n"
  local room = math.max(0, size - #opening - #html.CLOSING)
  local body = opening .. FILLER:rep(room // #FILLER) .. (" "):rep(room % #FILLER) .. html.CLOSING
  return { status = 200, type = html.TYPE, body = body }
end

---@param robots string|integer its text, or its status
local function robots_page(robots)
  if type(robots) == "number" then return { status = robots, type = "text/plain", body = "" } end
  return { status = 200, type = "text/plain", body = robots }
end

local function find_page(call, settings)
  local target = call.target
  if call.steering.echo then return { status = 200, type = json.TYPE, body = json.encode(url.describe(call)) } end
  if call.steering.latin1 then return { status = 200, type = "text/html", body = LATIN1_PAGE } end
  local is_robots = target.path == "/robots.txt"
  if is_robots and call.site.robots then return robots_page(call.site.robots) end
  local page = settings.pages and saved_page(settings.pages, target)
  if page then return page end
  if is_robots and not settings.pages then return robots_page(ROBOTS) end
  if call.site.is_shop or target.site == shop.SITE then return shop.page(target, call.site) end
  return not settings.pages and generated_page(target, call.steering.bytes or settings.page_bytes)
end

local web = { COOKIE = { name = "session", value = "sim", text = "session=sim" } }

---@param target su.sim.Url
---@return boolean
function web.resolves(target)
  return not target.site:find("%.invalid$")
end

---Notes in the call whether the page is a good one.
---@param call su.sim.Call
---@param settings su.sim.Settings
---@return su.sim.Page
function web.fetch(call, settings)
  local refusal, found_at = refusals.PAGES[call.refusal], call.target.text
  if refusal then
    return { status = refusal.status, type = html.TYPE, body = refusal.body, headers = refusal.headers, url = found_at }
  end
  local page = find_page(call, settings)
    or { status = 404, type = html.TYPE, body = html.document("Not found", "<h1>Not found</h1>\n") }
  page.status = call.steering.status or page.status
  page.url, page.first_status = call.steering.redirect or found_at, call.steering.redirect and 302
  call.found_page = page.status == 200 and call.target.path ~= "/robots.txt"
  return page
end

---The page of a target that was told to fail.
---@param call su.sim.Call
---@param status integer
---@param text? string
---@return su.sim.Page
function web.error_page(call, status, text)
  local body = html.document("Error " .. status, ("<h1>Error %d</h1>\n"):format(status) .. (text or ""))
  return { status = status, type = html.TYPE, body = body, url = call.params.url }
end

---@param page su.sim.Page
---@return table<string, string> # all that the site sends with it, by names in lower case
function web.headers(page)
  local headers = { ["content-type"] = page.type, ["set-cookie"] = web.COOKIE.text }
  for name, value in pairs(page.headers or {}) do headers[name] = value end
  return headers
end

---@param headers table<string, string> a call's
---@param ... string the API's own
---@return table<string, string> # those that an API can pass on to the target
function web.passed_on(headers, ...)
  local passed = {}
  for name, value in pairs(headers) do passed[name] = value end
  for _, name in ipairs { "host", "connection", "content-length", ... } do passed[name] = nil end
  return passed
end

return web
