--- Counters: one set for each client, and one for the whole Lua state.

---@class su.Counters
---@field requests integer Sends, retries included.
---@field pages integer Requests that ended well.
---@field failed integer Requests that ended in an error.
---@field retries integer
---@field refused integer The API's 429s.
---@field cached integer Pages that came from the cache.
---@field kept integer Pages that the job had already.
---@field adopted integer Transfers that a retry took over instead of buying the page again.
---@field credits number Known to be spent.
---@field cost number In US dollars, where the API says.
---@field billed_failures integer
---@field possibly_billed integer Requests whose fate is unknown.

local counters = {}

---@return su.Counters
function counters.new()
  return {
    requests = 0, pages = 0, failed = 0, retries = 0, refused = 0, cached = 0, kept = 0, adopted = 0,
    credits = 0, cost = 0, billed_failures = 0, possibly_billed = 0,
  }
end

local total = counters.new()
counters.total = total

--- How many answers took up to 2^(index/2) milliseconds, by index.
---@type table<integer, integer>
counters.latencies = {}

---@param set su.Counters
---@param name string
---@param amount? number
function counters.add(set, name, amount)
  amount = amount or 1
  set[name] = set[name] + amount
  total[name] = total[name] + amount
end

--- Failures of one kind, and the first of them.
---@alias su.Failures table<string, { count: integer, example: su.Failure }>

---@class su.Failure
---@field kind string
---@field message string
---@field hint? string
---@field url? string
---@field request_id? string
---@field billed? boolean|"maybe"

---@type su.Failures
counters.failures = {}

---@param err su.Failure|su.Error
---@return su.Failure
function counters.brief(err)
  return { kind = err.kind, message = err.message, hint = err.hint, url = err.url, request_id = err.request_id }
end

---@param groups su.Failures
---@param err su.Failure|su.Error
function counters.group(groups, err)
  local group = groups[err.kind] or { count = 0, example = counters.brief(err) }
  if err.request_id and not group.example.request_id then
    group.example = counters.brief(err)
  end
  groups[err.kind] = group
  group.count = group.count + 1
end

---@param err su.Error
---@param set? su.Counters Those of the client, if a request failed.
function counters.fail(err, set)
  counters.add(set or counters.new(), "failed")
  counters.group(counters.failures, err)
end

--- Counts an attempt that was sent.
---@param set su.Counters
---@param answer su.Answer
function counters.add_answer(set, answer)
  local index = math.ceil(2 * math.log(math.max(answer.seconds * 1000, 1), 2))
  counters.latencies[index] = (counters.latencies[index] or 0) + 1
  counters.add(set, "requests")
  if answer.billed == true then
    counters.add(set, "credits", answer.credits)
  end
  if answer.billed == true and answer.cost then
    counters.add(set, "cost", answer.cost)
  end
  if answer.billed == "maybe" then
    counters.add(set, "possibly_billed")
  elseif answer.kind and answer.billed then
    counters.add(set, "billed_failures")
  elseif answer.kind == "concurrency" then
    counters.add(set, "refused")
  end
end

return counters
