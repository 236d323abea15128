--- When two requests are the same. Jobs, the cache and adoption all ask here. What may differ is never merged.
local core = require "su.core"
local json = require "su.json"
local options = require "su.util.options"
local percent = require "su.util.percent"
local set_of = require "su.util.set_of"
local site_name = require "su.util.site_name"
local target = require "su.request.target"

local identity = {}

local DEFAULT_PORTS = { http = 80, https = 443 }

--- 96 bits keep a billion requests apart, and every byte more slows a large job.
local KEY_DIGITS = 24

--- Most URLs are spelt the one right way already.
local PLAIN_URL = "^https?://[a-z0-9.-]+/[A-Za-z0-9_/.~=&?,+-]*$"

--- Advertising and newsletters add these to links; no site serves another page for them. All of utm_* too.
local TRACKING = set_of [[
  gclid gclsrc gbraid wbraid dclid gad_source gad_campaignid srsltid _ga _gl fbclid igshid msclkid yclid twclid ttclid
  li_fat_id mc_cid mc_eid mkt_tok _hsenc _hsmi hsctatracking vero_id oly_anon_id oly_enc_id
]]

--- An escaped delimiter such as %2F is not the delimiter, so only letters, digits and "-._~" are unescaped.
---@param hex string What follows a percent sign.
---@return string
local function respell(hex)
  if #hex < 2 then
    return "%%" .. hex -- a stray percent sign must not join what is unescaped after it
  end
  local character = string.char(tonumber(hex, 16))
  return character:find("[A-Za-z0-9._~-]") and character or "%" .. hex:upper()
end

--- The one spelling of a URL. Anything but an http(s) URL is returned as it is.
---@param url string
---@return string
function identity.of_url(url)
  if url:find(PLAIN_URL) then
    return url
  end
  local scheme, authority, rest, fragment = url:match("^(%a+)://([^/?#]+)([^#]*)(.*)$")
  scheme = scheme and scheme:lower()
  if not DEFAULT_PORTS[scheme] then
    return url
  end
  local user = authority:match("^.*@") or ""
  local site, port = authority:sub(#user + 1):match("^(.-):(%d*)$")
  local number = tonumber(port or "")
  local port_part = number and number ~= DEFAULT_PORTS[scheme] and (":%.0f"):format(number) or ""
  if rest:sub(1, 1) ~= "/" then
    rest = "/" .. rest
  end
  -- An app in the browser takes these two forms for its routes; any other fragment is a place on the same page.
  if fragment:find("^#[/!]") then
    rest = rest .. fragment
  end
  rest = percent.escape(rest:gsub("%%(%x?%x?)", respell), '[%z\1-\32"<>^`{|}\127-\255]')
  return scheme .. "://" .. user .. site_name(site or authority:sub(#user + 1)) .. port_part .. rest
end

--- The same for a link found on a page, where the order of query names and tracking parameters mean nothing.
---@param url string
---@return string
function identity.of_link(url)
  url = identity.of_url(url)
  local address, query, route = url:match("^([^?#]*)%?([^#]+)(.*)$")
  if not address then
    return url
  end
  local names, values = {}, {}
  for pair in (query .. "&"):gmatch("([^&]*)&") do
    local name = pair:match("^[^=]*")
    if values[name] then
      table.insert(values[name], pair) -- the order of one name's values may matter
    elseif not (TRACKING[name:lower()] or name:lower():find("^utm_")) then
      table.insert(names, name)
      values[name] = { pair }
    end
  end
  table.sort(names)
  for index, name in ipairs(names) do
    names[index] = table.concat(values[name], "&")
  end
  return address .. (names[1] and "?" or "") .. table.concat(names, "&") .. route
end

--- A request as it goes to the API. It holds no key.
---@param template su.Template
---@param subject? string
---@return string
function identity.of_request(template, subject)
  if subject and template.endpoint.subject == "url" then
    subject = identity.of_url(subject)
  end
  return template.identity .. " " .. (subject or "")
end

--- What a script says of a request, apart from its URL.
---@class su.Wish
---@field provider? string
---@field endpoint? string
---@field params? table
---@field extra? table
---@field method? string
---@field body? string|table
---@field headers? table<string, string>

---@param set? table
---@return table?
local function unless_empty(set)
  return set and next(set) and set or nil
end

--- A job knows a request by what the script says, without the command line's flags: those hold for the whole job, and
--- changing them for a retry must not make every other page look new. A plain fetch gives "".
---@param wish su.Wish
---@param base? su.Wish What the client or the recipe says for all its requests.
---@return string
function identity.of_wish(wish, base)
  base = base or {}
  local method = target.method(wish)
  local parts = {
    provider = base.provider,
    endpoint = wish.endpoint ~= "fetch" and wish.endpoint or nil,
    params = unless_empty(options.merge(base.params, wish.params)),
    extra = unless_empty(options.merge(base.extra, wish.extra)),
    method = method ~= "GET" and method or nil,
    body = wish.body,
    headers = unless_empty(wish.headers),
  }
  return next(parts) and json.line(parts) or ""
end

--- The key under which a job keeps the answer.
---@param url string Its identity.
---@param wish string Its identity.
---@return string
function identity.key(url, wish)
  return core.digest(url .. wish):sub(1, KEY_DIGITS)
end

return identity
