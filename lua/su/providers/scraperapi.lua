--- ScraperAPI's synchronous API. docs/own-provider.md explains the fields.
local merge = require("su.util.options").merge
local set_of = require "su.util.set_of"

local EFFORT = { type = "boolean", effort = true }

---@type table<string, su.Param>
local PARAMS = {
  render = { type = "boolean", effort = true, means = "browser" },
  premium = { type = "boolean", effort = true, means = "premium", routing = true },
  ultra_premium = { type = "boolean", effort = true, means = "premium", only_from = true, routing = true },
  cache_control = { type = "string", one_of = { "no-cache" }, effort = true, routing = true },
  country_code = { type = "country", lower = true, also = "^eu$", means = "country", routing = true },
  session_number = { type = "integer", min = 0, effort = true, routing = true },
  wait_for_selector = { type = "string", effort = true, means = "wait_for" },
  screenshot = { type = "boolean", own = true },
  keep_headers = EFFORT,
  device_type = { type = "string", one_of = { "desktop", "mobile" }, means = "device" },
  output_format = { type = "string", one_of = { "markdown", "text", "json", "csv" } },
  autoparse = { type = "boolean", own = true },
  binary_target = EFFORT,
  follow_redirect = { type = "boolean" },
  retry_404 = EFFORT,
  max_cost = { type = "integer", min = 1, effort = true, own = true, routing = true },
}

---@param params table
---@param options su.RequestOptions
---@return string? problem
local function check(params, options)
  if params.premium and params.ultra_premium then
    return "premium and ultra_premium cannot be combined"
  elseif params.session_number and (params.premium or params.ultra_premium) then
    return "session_number cannot be combined with premium or ultra_premium"
  elseif params.ultra_premium and next(options.headers or {}) then
    return "ultra_premium cannot be combined with headers: the API would ignore them"
  elseif params.wait_for_selector and not (params.render or params.screenshot) then
    return "wait_for_selector needs render = true"
  end
end

--- For an ordinary site. Some sites, and passing some defences, cost more.
---@param params table
---@return number
local function cost(params)
  local rendered = params.render or params.screenshot
  local credits = rendered and 10 or 1
  if params.ultra_premium then
    credits = rendered and 75 or 30
  elseif params.premium then
    credits = rendered and 25 or 10
  end
  return credits + (params.screenshot and 10 or 0)
end

local FORMAT_TYPES = {
  markdown = "text/markdown; charset=utf-8", text = "text/plain; charset=utf-8", json = "application/json",
  csv = "text/csv; charset=utf-8",
}

--- Unless it is told that they are binary, the API takes such files for text, and ruins them.
local BINARY = { binary_target = true }
local BINARY_ENDINGS = set_of [[
  jpg jpeg png gif webp avif ico bmp tif tiff heic pdf gz zip zst bz2 xz 7z rar tar xls xlsx doc docx ppt pptx ods odt
  mp3 mp4 webm mov ogg wav woff woff2 ttf otf parquet bin
]]
local BINARY_TYPES = {
  "image/*", "audio/*", "video/*", "font/*", "application/pdf*", "application/zip*", "application/gzip*",
  "application/x-gzip*", "application/octet-stream*", "application/vnd.openxml*", "application/vnd.ms-*",
}
local REPLACEMENT = "\239\191\189"
local RUINED = "The API took this file for text, and has ruined it. Ask with binary_target = true."

---@type su.Endpoint
local FETCH = {
  method = "GET",
  methods = { GET = true, POST = true, PUT = true },
  target_headers = { switch = "keep_headers" },
  path = "/",
  subject = "url",
  subject_last = true,
  params = PARAMS,
  params_for = function(url)
    local ending = url:match("^[^?#]*"):sub(-8):match("%.(%w+)$")
    return ending and BINARY_ENDINGS[ending:lower()] and url:find("^%a+://[^/?#]*/") and BINARY or nil
  end,
  check = check,
  cost = cost,
  cap = function()
    return "max_cost"
  end,
  highest_cost = 125, -- the dearest parameters, site and defence together; a dearer request is asked for again
  content_type = function(params)
    return FORMAT_TYPES[params.output_format] or params.autoparse and "application/json" or nil
  end,
  mode = function(params)
    return params.binary_target and "binary" or "text"
  end,
}

local IMAGE = merge(FETCH, {
  params_for = function()
    return BINARY
  end,
})

--- The API gives the target's status only if it has tried the target.
local TRIED = { 100, 599 }

---@type su.Provider
return {
  name = "scraperapi",
  base_url = "https://api.scraperapi.com/",
  sim_path = "/scraperapi/",
  key_variable = "SCRAPERAPI_API_KEY",
  url_variable = "SCRAPERAPI_BASE_URL",
  auth = { query = "api_key" }, -- with keep_headers, a header might reach the target
  plans = {
    free = 5, hobby = 20, startup = 50, business = 100, scaling = 200, professional = 300, advanced = 500,
    enterprise = false,
  },
  -- The API tries for 70 s, and bills a request that is given up sooner.
  time_limit = 90,

  endpoints = { fetch = FETCH, image = IMAGE, usage = { method = "GET", path = "/account", params = {}, free = true } },

  routes = {
    { name = "plain", params = {}, price = 1, proxy = 1 },
    { name = "render", params = { render = true }, price = 10, proxy = 1, browser = true },
    { name = "premium", params = { premium = true }, price = 10, proxy = 2 },
    { name = "render+premium", params = { render = true, premium = true }, price = 25, proxy = 2, browser = true },
    { name = "ultra_premium", params = { ultra_premium = true }, price = 30, proxy = 3 },
    {
      name = "render+ultra_premium", params = { render = true, ultra_premium = true }, price = 75, proxy = 3,
      browser = true,
    },
  },

  headers = { origin_status = "sa-statuscode", credits = "sa-credit-cost", final_url = "sa-final-url" },

  -- The first match wins.
  rules = {
    {
      status = 200, mode = "text", header = "Content-Type", value = BINARY_TYPES, contains = REPLACEMENT .. REPLACEMENT,
      kind = "no_content", billed = true, hint = RUINED,
    },
    -- What is left of the first bytes of a PNG, a JPEG and a gzip file.
    { status = 200, mode = "text", starts = REPLACEMENT .. "PNG", kind = "no_content", billed = true, hint = RUINED },
    { status = 200, mode = "text", starts = REPLACEMENT:rep(4), kind = "no_content", billed = true, hint = RUINED },
    { status = 200, mode = "text", starts = REPLACEMENT .. "\8", kind = "no_content", billed = true, hint = RUINED },

    { status = 404, origin = TRIED, kind = "not_found", billed = true },
    { status = 200, origin = { 404, 404 }, kind = "not_found", billed = true },
    { status = 404, header = "sa-credit-cost", kind = "not_found", billed = true },
    { status = 410, kind = "not_found", billed = "maybe" },
    { status = { 300, 399 }, kind = "target_status", billed = "maybe" }, -- under follow_redirect = false

    { status = 401, kind = "bad_key" },
    { status = 403, starts = "You have exhausted the API Credits", kind = "quota" },
    {
      status = 403, starts = "This request would cost more than your max_cost", kind = "forbidden", over_cap = true,
      hint = "This site costs more than max_cost. Raise that, or leave the site out.",
    },
    { status = 403, kind = "forbidden", hint = "The plan may lack a feature or the country. Drop it, or upgrade." },
    { status = 400, kind = "invalid_request" },
    { status = 404, kind = "invalid_request", hint = "The API has no such path. Check base_url." },
    { status = 429, kind = "concurrency" },

    { status = 500, origin = { 400, 499 }, kind = "blocked" },
    { status = 500, origin = { 504, 504 }, kind = "target_down", hint = "The site is slow, or does not exist." },
    { status = 500, origin = { 500, 599 }, kind = "target_down" },
    { status = 500, origin = TRIED, kind = "blocked" }, -- it answered, but not with what the API takes for a page
    { status = { 500, 599 }, kind = "unavailable" },
  },
}
