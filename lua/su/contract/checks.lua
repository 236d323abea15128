--- What su-lua promises, tried on one provider. Each check raises what is wrong, or returns false if it does not apply.
local json = require "su.json"
local messages = require "su.util.messages"
local replies = require "su.contract.replies"
local set_of = require "su.util.set_of"

local PAGE = "<html><body><h1>Caf\195\169 \"quoted\" \\ \240\159\152\128</h1>\n</body></html>"
local BYTES = "\137PNG\r\n\26\n\0\0\255\254\128"
local URL = "https://shop.test/a%20b/caf\195\169?x=1&y=a+b&url=other#top"

---@param holds any
---@param problem string
local function expect(holds, problem, ...)
  if not holds then
    error(problem:format(...), 0)
  end
end

---@param page? su.Page
---@param err? su.Error
---@return su.Page
local function page_of(page, err)
  return page or error(("a good reply gave %s"):format(tostring(err)), 0)
end

---@param call su.contract.Call
---@param text string
---@return integer
local function count_in(call, text)
  return select(2, (call.uri .. json.encode(call.headers) .. call.body):gsub(text:gsub("%p", "%%%0"), ""))
end

---@type { name: string, run: fun(api: su.contract.Api, source: su.Provider, fetch: su.Endpoint): false? }[]
local checks = {}

---@param name string
---@param run fun(api: su.contract.Api, source: su.Provider, fetch: su.Endpoint): false?
local function check(name, run)
  table.insert(checks, { name = name, run = run })
end

check("the URL arrives as it is, and the page comes back whole", function(api, source, fetch)
  local page = page_of(api:client(replies.page(source, PAGE)):fetch(URL))
  expect(#api.calls == 1, "it was sent %d times", #api.calls)
  expect(api.calls[1].params[fetch.subject_param or "url"] == URL, "the request was %s", api.calls[1].uri)
  expect(page.body == PAGE, "the page was %s", messages.describe(page.body))
end)

check("a binary file comes back whole", function(api, source)
  local envelope = source.envelope
  expect(not envelope or envelope.base64, "the envelope names no base64 format, and JSON cannot hold bytes")
  local page = page_of(api:client(replies.page(source, BYTES, "base64")):fetch("https://shop.test/a.png"))
  expect(page.body == BYTES, "the file was changed")
end)

check("the key is sent once, and shown nowhere", function(api, source)
  local function echo(status)
    return function(call)
      local heard = call.uri .. " " .. json.encode(call.headers)
      local reply = status == 200 and replies.page(source, heard, nil, { ["request.query"] = heard })
        or { status = status, headers = {}, body = json.encode { message = heard } }
      reply.headers["X-Echo"] = heard
      return reply
    end
  end
  for _, status in ipairs { 200, 401, 500 } do
    local page, err = api:client(echo(status)):fetch(URL)
    expect(count_in(api.calls[1], api.key) == 1, "the request holds it %d times", count_in(api.calls[1], api.key))
    expect(not (json.encode(page or err) .. tostring(err)):find(api.key, 1, true), "it shows after a %d", status)
  end
end)

check("a page behind a link is fetched, and the key goes to no other host", function(api, source)
  if not (source.envelope or {}).link then
    return false
  end
  local function linking_to(host)
    return function(call)
      local is_link = call.path == "/large"
      return is_link and { status = 200, headers = {}, body = BYTES } or replies.page(source, host .. "/large", "link")
    end
  end
  expect(page_of(api:client(linking_to(api.url)):fetch(URL)).body == BYTES, "the page was changed")
  expect(#api.calls == 2 and count_in(api.calls[2], api.key) == 1, "the link was not fetched once, with the key")
  api:client(linking_to((api.url:gsub("127.0.0.1", "localhost")))):fetch(URL)
  expect(not api.calls[2] or count_in(api.calls[2], api.key) == 0, "another host got the key")
end)

check("a method, a body and headers reach the target", function(api, source, fetch)
  if not (fetch.methods or {}).POST then
    return false
  end
  local asked = { body = "a=1", headers = { Referer = "from-the-contract" } }
  page_of(api:client(replies.page(source, PAGE)):fetch(URL, nil, asked))
  local call, switch = api.calls[1], (fetch.target_headers or {}).switch
  expect(call.method == "POST" and call.body == "a=1", "it was a %s of %s", call.method, messages.describe(call.body))
  expect(count_in(call, "from-the-contract") == 1, "the header was not sent once")
  expect(not switch or call.params[switch] == "true", "%s was not set", switch)
end)

check("a bare request is the cheapest, and each route costs what it says", function(api, source)
  local client = api:client(replies.page(source, PAGE))
  local last = client:prepare("fetch").cost.expected
  for _, route in ipairs(source.routes or {}) do
    local template = client:prepare("fetch", route.params)
    expect(not template.problem, "route %s: %s", route.name, template.problem)
    expect(template.cost.expected == route.price, "route %s: cost gives %.14g", route.name, template.cost.expected)
    expect(route.price >= last, "route %s is cheaper than a bare request, or than the one before it", route.name)
    last = route.price
  end
end)

--- What the API replies if a request costs more than its cap.
---@param source su.Provider
---@return su.contract.Reply
local function over_cap(source)
  for _, rule in ipairs(source.rules) do
    if rule.over_cap then
      local status = type(rule.status) == "table" and rule.status[2] or rule.status --[[@as integer]]
      return replies.for_rule(source, rule, status)
    end
  end
  error("there is a cap, but no rule with over_cap", 0)
end

check("a budget is used up, and not exceeded", function(api, source)
  local urls = {}
  for index = 1, 8 do
    urls[index] = "https://shop.test/" .. index
  end
  for _, route in ipairs(source.routes or { { name = "plain", params = {} } }) do
    local cost = api:client(replies.page(source, PAGE)):prepare("fetch", route.params).cost
    local price, refusal, bought = cost.expected * (cost.cap and 5 or 1), cost.cap and over_cap(source), 0
    local client = api:client(function(call)
      if refusal and (tonumber(call.params[cost.cap]) or price) < price then
        return refusal
      end
      bought = bought + 1
      return replies.costing(source, replies.page(source, PAGE), price)
    end, { max_credits = 3.5 * price, concurrency = 5 })
    for _, _, err in client:each(urls, route.params) do
      expect(not err or err.kind == "budget", "route %s: %s", route.name, err)
    end
    expect(bought == 3, "route %s: %d pages were bought where 3 fit", route.name, bought)
  end
end)

check("usage is free", function(api, source)
  if not source.endpoints.usage then
    return false
  end
  local client = api:client({ status = 200, headers = {}, body = '{"left":7}' }, { max_credits = 0 })
  local usage, err = client:usage()
  expect(usage and usage.left == 7, "it gave %s", err or json.encode(usage))
  expect(count_in(api.calls[1], api.key) == 1, "the key was not sent once")
end)

check("there are rules for the limit, a bad key and a spent quota", function(_, source)
  local lacking = set_of "concurrency bad_key quota"
  for _, rule in ipairs(source.rules) do
    lacking[rule.kind] = nil
  end
  expect(not next(lacking), "no rule has the kind %s", table.concat(messages.sorted_keys(lacking), " or "))
end)

--- An endpoint and parameters under which the rule applies: none, or one that is switched on.
---@param source su.Provider
---@param rule su.Rule
---@return string? endpoint
---@return table? params
local function request_for(source, rule)
  for _, name in ipairs { "fetch", table.unpack(messages.sorted_keys(source.endpoints)) } do
    local endpoint, choices = source.endpoints[name], { {} }
    for _, param in ipairs(messages.sorted_keys(endpoint.params or {})) do
      table.insert(choices, endpoint.params[param].type == "boolean" and { [param] = true } or {})
    end
    for _, params in ipairs(choices) do
      local mode = endpoint.mode and endpoint.mode(params) or name
      local is_passed = endpoint.passes_status and endpoint.passes_status(params)
      if (rule.mode or mode) == mode and (is_passed or not rule.target) then
        return name, params
      end
    end
  end
end

--- An earlier rule may rightly take part of a range, so its ends and its middle are tried.
---@param range? integer|integer[]
---@return (integer|false)[]
local function samples(range)
  if type(range) ~= "table" then
    return { range or false }
  end
  return range[1] == range[2] and { range[1] } or { range[1], range[2], math.min(range[1] + 22, range[2]), 422 }
end

---@param api su.contract.Api
---@param rule su.Rule
---@return string? problem
local function try_rule(api, rule)
  local name, params = request_for(api.source, rule)
  if not name then
    return "no request makes it apply"
  end
  local subject = ({ url = URL, keyword = "word", path = "/group/name" })[api.source.endpoints[name].subject]
  local got
  for _, status in ipairs(samples(rule.status)) do
    for _, origin in ipairs(samples(rule.origin)) do
      local client = api:client(replies.for_rule(api.source, rule, status --[[@as integer]], origin or nil))
      local _, err = client[name](client, subject, params)
      local is_same = err and err.kind == rule.kind and err.billed == (rule.billed or false)
      if is_same and err.hint:find(rule.hint or "", 1, true) == 1 then
        return nil
      end
      got = got or err and ("%s, billed = %s"):format(err.kind, err.billed) or "a page"
    end
  end
  return ("its reply gives %s; an earlier rule may hide it"):format(got)
end

check("each rule gives its kind, and says what is billed", function(api, source)
  local problems = {}
  for index, rule in ipairs(source.rules) do
    local problem = try_rule(api, rule)
    problems[#problems + 1] = problem and ("rule %d (%s): %s"):format(index, rule.kind, problem)
  end
  expect(not problems[1], "%s", table.concat(problems, "\n"))
end)

return checks
