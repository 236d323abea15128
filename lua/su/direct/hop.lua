--- A hop is what one transfer asks a site for. This makes the first from a URL, and the next from a redirect.
local Template = require "su.request.template"
local core = require "su.core"
local identity = require "su.request.identity"
local percent = require "su.util.percent"

---@class su.Hop
---@field url string As it is sent: in ASCII, and with no fragment.
---@field origin string Its scheme, site and port.
---@field login string Its "user:password@", or "".
---@field path string With the query.
---@field site string
---@field method string
---@field headers string The user's own. Each ends in a newline.
---@field body? string

local hop = {}

local REDIRECTS = { [301] = true, [302] = true, [303] = true, [307] = true, [308] = true }

local LONGEST_URL = 32768

---@param origin string
---@param login string
---@param path string
---@return string
local function join(origin, login, path)
  if login == "" then
    return origin .. path
  end
  local scheme, rest = origin:match("^(%a+://)(.*)$")
  return scheme .. login .. rest .. path
end

--- A plain GET.
---@param url string One that Template.site_of accepts.
---@param site string
---@return su.Hop
function hop.new(url, site)
  local origin, path = url:match('^(https?://[a-z0-9.-]+)(/[!$-;=?-~]*)$')
  local login = ""
  if not origin then
    local scheme, authority, rest = url:match("^(%a+://)([^/?#]*)([^#]*)")
    login = authority:match("^.*@") or ""
    origin = identity.of_url(scheme .. authority:sub(#login + 1)):sub(1, -2)
    path = (rest:sub(1, 1) == "/" and "" or "/") .. percent.escape(rest, '[%c "<>\128-\255]')
    url = join(origin, login, path)
  end
  return { url = url, origin = origin, login = login, path = path, site = site, method = "GET", headers = "" }
end

--- Whether the answer says to ask somewhere else.
---@param answer su.Answer
---@return boolean
function hop.is_redirect(answer)
  return REDIRECTS[answer.status] and answer.sent and not answer.lost and core.header(answer.head, "Location") ~= nil
    or false
end

---@param headers string
---@param wanted fun(name: string): boolean It is given the name in lower case.
---@return string
local function filter(headers, wanted)
  return (headers:gsub("([^:;\n]*)[^\n]*\n", function(name)
    return not wanted(name:lower()) and ""
  end))
end

--- Whether it has a header of this name, which must be in lower case.
---@param from su.Hop
---@param name string
---@return boolean
function hop.has_header(from, name)
  return from.headers ~= "" and filter(from.headers, function(other)
    return other == name
  end) ~= ""
end

--- As in a browser, 303 makes any request a GET, and 301 and 302 make a POST one.
---@param from su.Hop
---@param to su.Hop
---@param status integer
local function carry_over(from, to, status)
  local same_origin = to.origin == from.origin
  local same_method = status ~= 303 and not (status <= 302 and from.method == "POST")
  if same_method then
    to.method, to.body = from.method, from.body
  end
  to.headers = filter(from.headers, function(name)
    if name == "content-type" or name == "content-length" or name == "content-encoding" then
      return same_method and (same_origin or to.method ~= "GET") -- these are part of the body
    end
    return same_origin
  end)
  to.login = same_origin and from.login or ""
  to.url = join(to.origin, to.login, to.path)
end

--- The hop that a redirect asks for. The user's headers and login go only to the origin that they were given for.
---@param from su.Hop
---@param answer su.Answer
---@return su.Hop? next
---@return "scheme"|"malformed"? problem
function hop.follow(from, answer)
  local scheme = (core.header(answer.head, "Location") or ""):match("^(%a[%w+.-]*):")
  if scheme and not scheme:lower():find("^https?$") then
    return nil, "scheme"
  end
  local url = core.location(answer.head, from.origin .. from.path)
  local site = url and #url <= LONGEST_URL and Template.site_of(url)
  if not (url and site) then
    return nil, "malformed"
  end
  local to = hop.new(url, site)
  carry_over(from, to, answer.status)
  return to
end

return hop
