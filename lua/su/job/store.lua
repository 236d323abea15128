--- What a job needs of the place where its state is kept, and how to open one.
local store = {}

---@class su.Store
---@field shared boolean Other workers use it too.
---@field sync fun(self: any, crawl: integer?, work: su.Work): su.Step One atomic step; without a crawl it only saves.
---@field watch fun(self: any, crawl: integer, wake: fun()) Calls `wake` when others may have changed something.
---@field answer fun(self: any, key: string, plain?: string): su.KeptAnswer?
---@field crawl_count fun(self: any): integer
---@field number_crawl fun(self: any, signature: string, number?: integer): integer The first one given stays.
---@field tags fun(self: any, crawl: integer, keys: string[], old_keys: string[]): string[] Of those that it has seen.
---@field crawls_with? fun(self: any, keys: string[], old_keys: string[]): table<integer, true> Spares asking each.
---@field requeue fun(self: any, crawl: integer, wanted: fun(failure: su.StoredFailure): boolean)
---@field failures fun(self: any, visit: fun(failure: su.StoredFailure))
---@field drop_spare_pages fun(self: any, crawl: integer) Those that were kept only for rows that might still come.
---@field status fun(self: any): su.JobStatus
---@field note fun(self: any, name: string): string?
---@field set_note fun(self: any, name: string, value?: string)
---@field close fun(self: any)

---@alias su.StoredFailure { crawl: integer, error: string, records: string, again: boolean }

---@class su.JobStatus
---@field done integer
---@field failed integer
---@field unfinished integer
---@field held? integer
---@field workers? integer
---@field input_unread? boolean

--- How a visit ended.
---@class su.Outcome
---@field ticket any
---@field records string[]
---@field links su.Offer[]
---@field refs su.KeptRef[] Of the answers that it used.
---@field keep boolean They stay although it has succeeded.
---@field error? string
---@field again? boolean The next run tries it again unasked.
---@field handler_failed? boolean
---@field drops? string[] Answers to delete.
---@field suspects? string[] Answers to mark as suspect if the handler failed, and otherwise as sound.
---@field output_start? integer Its records are in the output, and not for the store.
---@field output_end? integer

---@class su.Work
---@field offers su.Offer[]
---@field outcomes su.Outcome[]
---@field returns any[] Tickets to be claimed afresh, if they are still ours.
---@field want integer How many visits to claim.
---@field want_replays? integer And how many whose answers are kept, if those are to be told apart.
---@field site_room? table<string, integer> How many of them may be of each of these sites.
---@field other_site_room? integer And of any other.
---@field input? { id: string, ended: boolean } This worker's.
---@field max_pages? integer
---@field rows_read? integer
---@field saves? su.KeptAnswer[]
---@field released? number How much of the inbox is needless after this step.
---@field records_printed? boolean They went to a stream, and the store need not keep them.

---@class su.Claim
---@field ticket any
---@field spec string
---@field page string The key of its answer.
---@field is_shared? boolean Several rows have this request.
---@field is_replay? boolean
---@field stored? su.KeptAnswer|false Its answer, from a store that is slow to ask.
---@field written? integer[] Where the output has the record of the first such row.

---@class su.Step
---@field claims su.Claim[]
---@field conflicts su.Conflict[] The offers whose keys had been seen.
---@field waiting integer Not claimed by anybody, not counted in `replays`, and of a site that may have room.
---@field input? "read"|"being read"|"unread" Those of all the workers.
---@field replays integer
---@field unfinished integer
---@field full boolean max_pages is reached.

---@return su.Work
function store.no_work()
  return { offers = {}, outcomes = {}, returns = {}, want = 0 }
end

---@param place? string
---@return boolean
function store.is_shared(place)
  return (place or ""):find("://") ~= nil
end

---@param place string A Redis URL, a path, or "" for a job that is not to be resumed.
---@return su.Store
function store.open(place)
  return require(store.is_shared(place) and "su.job.redis_store" or "su.job.sqlite_store").open(place)
end

return store
