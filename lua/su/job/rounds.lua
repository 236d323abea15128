--- Which round of a job a run is in. A round is a number and a start time. The job has one that its output is made
--- from, and perhaps others that are to take its place: that of --refresh once it is whole, that of --fresh at its
--- first page. Under --refresh, a run never enters a round that holds anything too old. It begins a new one.
local age = require "su.util.age"
local json = require "su.json"

--- An unfinished round stays good for at least so long, or a short age would never let a stopped one end.
local HOUR = 3600

---@class su.Round
---@field number integer
---@field started number
---@field oldest? number The time of its oldest answer, if that is from before its start.
---@field is_whole? boolean A run has come to its end.
---@field is_fresh? boolean
---@field is_refresh? boolean
---@field replaces? string The fingerprint of the file that --fresh was given leave to replace.
---@field heir_of? integer The round whose young answers it has yet to take over.
---@field crawls? integer The most that one run has added up in it, if recipes name the job.
---@field earlier_crawls? integer The same of the round before.

---@class su.RoundState
---@field last integer The highest number that a round has had.
---@field current? su.Round
---@field refresh? su.Round
---@field fresh? su.Round
---@field dead integer[] Rounds that are yet to be deleted.

---@class su.Rounds
---@field round su.Round The one that this run is in.
---@field role "current"|"refresh"|"fresh" What that is now.
---@field is_new boolean This run has begun it.
---@field is_superseded boolean A later round is under way.
---@field awaits_crawls? boolean This run has added up fewer crawls so far than an earlier one did.
---@field earlier? su.Round The one that a refresh is to replace.
---@field private store su.Store
---@field private refresh? number
local Rounds = {}
Rounds.__index = Rounds

---@param note? string
---@return su.RoundState
function Rounds.decode(note)
  return note and json.decode(note) or { last = 0, dead = json.array() }
end

--- The round that it has inherited from goes too, unless the output is made from that.
---@param state su.RoundState
---@param round su.Round
local function end_inheriting(state, round)
  state.dead[#state.dead + 1] = round.heir_of ~= (state.current or {}).number and round.heir_of or nil
  round.heir_of = nil
end

---@param state su.RoundState
---@param role string
local function discard(state, role)
  if state[role] then
    end_inheriting(state, state[role])
    table.insert(state.dead, state[role].number)
  end
  state[role] = nil
end

---@param state su.RoundState
---@param role string
local function promote(state, role)
  local round = state[role]
  state[role] = nil
  discard(state, "refresh")
  discard(state, "current")
  state.current = round
end

---@param state su.RoundState
---@param role string
---@param parent? su.Round To inherit from.
local function begin(state, role, parent)
  local last = state.refresh and state.refresh.is_whole and state.refresh or state.current
  if parent and parent == state[role] then
    end_inheriting(state, parent)
  else
    discard(state, role)
  end
  state.last = state.last + 1
  state[role] = { number = state.last, started = os.time(), heir_of = parent and parent.number }
  state[role].is_fresh, state[role].is_refresh = role == "fresh" or nil, role == "refresh" or nil
  state[role].earlier_crawls = role == "refresh" and last and last.crawls or nil
end

--- Returns whether more crawls are likely to follow.
---@param round su.Round
---@param turn su.Turn
---@return boolean
local function count_crawl(round, turn)
  local number = turn.round == round.number and turn.number or 1
  round.crawls = math.max(round.crawls or 0, number)
  return number < math.max(round.crawls, round.earlier_crawls or 0)
end

--- Edits the state, again if another worker has changed it meanwhile. The dead rounds stay noted until they are gone.
---@private
---@param edit fun(state: su.RoundState)
---@return su.RoundState
function Rounds:change(edit)
  local store = self.store
  local state
  repeat
    local seen = store:job_note("rounds")
    state = Rounds.decode(seen)
    edit(state)
    local note = json.encode(state)
  until note == seen or store:swap_job_note("rounds", note, seen or false)
  local dead = state.dead[1]
  if dead then
    store:drop_round(dead)
    return self:change(function(later)
      if later.dead[1] == dead then
        table.remove(later.dead, 1)
      end
    end)
  end
  return state
end

--- Edits this run's round, unless another has replaced it.
---@private
---@param edit fun(round: su.Round, state: su.RoundState)
function Rounds:change_own(edit)
  self:change(function(state)
    local round = state[self.role] or state.current
    if round and round.number == self.round.number then
      edit(round, state)
      self.round = round
    end
  end)
end

--- A worker goes where the others are. A round that is due because of its start passes nothing on once it is whole,
--- or the pages from the end of a long round would be fetched only every other time.
---@param state su.RoundState
---@param store su.Store
---@param given su.JobOptions
---@return "current"|"refresh"|"fresh" role
---@return boolean begins
---@return su.Round? parent
local function choose(state, store, given)
  if store:has_company() and state.fresh then
    return "fresh", false
  elseif given.fresh then
    return "fresh", true
  elseif not state.current then
    return "current", true
  elseif (given.replay or not given.refresh) and not store:has_company() then
    return "current", false
  end
  local newest = state.refresh or state.current --[[@as su.Round]]
  local most = newest.is_whole and given.refresh or math.max(given.refresh or math.huge, HOUR)
  local is_due = age.is_reached(newest.started, most)
  local is_old = is_due or age.is_reached(newest.oldest or newest.started, most)
  local joins = given.turn and given.turn.joins and given.turn.round == newest.number
  if is_old and given.refresh and not (given.replay or joins) and (newest.is_whole or not store:is_worked_on()) then
    return "refresh", true, not (is_due and newest.is_whole) and newest or nil
  end
  return state.refresh and "refresh" or "current", false
end

--- For how many seconds a page stays good in an unfinished round.
---@return number
function Rounds:lasts()
  return math.max(self.refresh or 0, HOUR)
end

---@private
function Rounds:inherit()
  local now = os.time()
  local oldest = self.store:inherit(self.round.heir_of, now - self:lasts() + 1, now + age.CLOCK_SKEW)
  self:change_own(function(round, state)
    round.oldest = oldest
    end_inheriting(state, round)
  end)
end

--- Enters the round that the options ask for. First it settles a --fresh that was killed.
---@param store su.Store
---@param given su.JobOptions
---@param fingerprint? string Of the output.
---@return su.Rounds
function Rounds.open(store, given, fingerprint)
  local self = setmetatable({ store = store, refresh = given.refresh }, Rounds)
  local state = self:change(function(state)
    if state.fresh and not store:has_company() then
      (store:has_page(state.fresh.number) and promote or discard)(state, "fresh")
    end
    local parent
    self.role, self.is_new, parent = choose(state, store, given)
    if self.is_new then
      begin(state, self.role, parent)
      state[self.role].replaces = given.fresh and fingerprint or parent and parent.replaces
    end
    self.round = state[self.role]
    self.awaits_crawls = given.turn and count_crawl(self.round, given.turn)
  end)
  self.earlier = self.role == "refresh" and state.current or nil
  self.is_superseded = self.role == "current" and state.refresh ~= nil
  store:enter(self.round.number)
  if self.round.heir_of then
    self:inherit()
  end
  return self
end

--- The round has got an answer of this time, as from a cache.
---@param time number
function Rounds:note_answer(time)
  if time < (self.round.oldest or self.round.started) then
    self:change_own(function(round)
      round.oldest = math.min(time, round.oldest or time)
    end)
  end
end

--- Makes this run's round the one that the output is made from, and deletes the ones before it.
function Rounds:promote()
  if self.role ~= "current" then
    self:change_own(function(round, state)
      if round ~= state.current then
        promote(state, self.role)
      end
    end)
    self.role = "current"
  end
end

--- The run has come to its end.
function Rounds:finish()
  self:change_own(function(round)
    round.is_whole = true
  end)
end

--- Whether the output stays that of an earlier round, which is too old to pass as good.
---@return boolean
function Rounds:leaves_old_output()
  local earlier = self.role == "refresh" and self.earlier
  return earlier and age.is_reached(earlier.oldest or earlier.started, self:lasts()) or false
end

return Rounds
