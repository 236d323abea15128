--- Carries out an attempt of the direct provider as a chain of hops, and words its answer for a site, not an API.
local Chain = require "su.direct.chain"
local hop = require "su.direct.hop"
local options = require "su.util.options"
local permission = require "su.direct.permission"

local fetch = {}

local NOT_MODIFIED = 304

--- By code, or else by kind.
local HINTS = {
  robots_unreachable = "Nothing is fetched from a site until its robots.txt answers. Try again in some minutes.",
  private_address = "If the address is your own, set allow_private (--allow-private).",
  redirect = "Only redirects to http and https are followed, even with allow_private; err.headers has the last one.",
  tls = "The site's certificate could not be verified. Check the clock, or give cacert.",
  too_large = "The page is over a size limit. Leave it out.",
}

---@param chain su.Chain
---@param answer su.Answer
local function complete(chain, answer)
  local last = chain.hop
  if chain.redirects > 0 then
    answer.final_url = last.url
  end
  if chain.redirects > 0 and chain.acts and not answer.sent then
    answer.sent, answer.seconds = true, 0 -- the first hop has acted, whatever became of the last
  end
  if not answer.kind then
    return
  end
  answer.hint = HINTS[answer.code] or HINTS[answer.kind]
  answer.target_status = not answer.lost and answer.status or nil
  if answer.code == "private_address" then
    answer.message = last.site .. " is not a public address"
  end
  if chain.redirects > 0 and answer.message then
    answer.message = "after a redirect: " .. answer.message
  end
end

--- A provider's `send`.
---@param attempt su.Attempt
---@param url string
---@param site string
---@param log? su.native.log.Log
---@param label? string
---@return su.Sender
function fetch.start(attempt, url, site, log, label)
  local template, owner = attempt.template, attempt.owner --[[@as su.Request]]
  local spec, first = template.spec, hop.new(url, site)
  local older = owner.older
  local patient_since, variant, is_repeat = owner:standing()
  first.method, first.body, first.headers = spec.method, spec.body, spec.headers
  return Chain.start {
    account = attempt.account,
    settings = template.settings,
    spec = spec,
    hop = first,
    permit = template.settings.robots and permission.ask or nil,
    acts = template.acts,
    patient_since = patient_since,
    variant = variant,
    repeated = is_repeat,
    conditions = older and { [older.answer.final_url or first.url] = older.conditions },
    log = log,
    label = label,
    report = function(chain, answer)
      if answer and older and answer.status == NOT_MODIFIED and chain.conditions[chain.hop.url] then
        answer = options.merge(older.answer, { seconds = answer.seconds, fetched = answer.fetched, unchanged = true })
      elseif answer then
        complete(chain, answer)
      end
      attempt:notify(answer)
    end,
  }
end

return fetch
