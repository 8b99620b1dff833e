package stream

// maxUnloggedPollMs is how far a consumer's seen-time may lag behind its idle polls.
const maxUnloggedPollMs = 30_000

// watching indexes consumers by the time at which they may have been unseen for too long.
// Being seen does not move a consumer's row: that waits until the row comes up.
type watching struct {
	watchedTo uint64 // the consumers up to this number have a row
	idle      table  // due time and number
	overdue   table  // number: those who stay only for their pending rows
}

// UnloggedPollMs is how long a consumer's idle polls may go without a call of See.
func (g *Group) UnloggedPollMs() int64 {
	if g.watchesConsumers() {
		return min(g.plan.ConsumerTTLMs/4, maxUnloggedPollMs)
	}
	return maxUnloggedPollMs
}

func (g *Group) watchesConsumers() bool { return g.plan != nil && g.plan.ConsumerTTLMs > 0 }

// consumerDueMs is when a consumer has surely been unseen for too long, allowing for its
// idle polls, both under this policy and before it.
func (g *Group) consumerDueMs(seenMs int64) int64 {
	lastPollMs := max(after(seenMs, g.UnloggedPollMs()), min(after(seenMs, maxUnloggedPollMs), g.plan.sinceMs))
	return lastPollMs + g.plan.ConsumerTTLMs
}

// noteEmptied notes that a consumer has nothing pending any more.
func (g *Group) noteEmptied(number uint64) {
	p, key := g.plan, wordKey(number)
	if _, found := p.overdue.get(key[:]); found {
		p.overdue.delete(key[:])
		p.idle.put(dueKey(0, number), nil)
		g.wakeBy(0)
	}
}

func (g *Group) nextConsumerMs() int64 {
	if g.watchesConsumers() && g.plan.watchedTo < g.lastConsumer {
		return 0
	}
	return g.plan.idle.firstDueMs(0)
}

// ExpireConsumers deletes the consumers that have been unseen for too long and have nothing pending.
func (g *Group) ExpireConsumers(nowMs int64, effort *Effort) {
	for p := g.plan; *effort > 0 && g.nextConsumerMs() <= nowMs; *effort -= 2 {
		consumer, found := g.ConsumerByNumber(g.takeWatched())
		switch dueMs := g.consumerDueMs(consumer.SeenMs); {
		case !found:
		case dueMs > nowMs:
			p.idle.put(dueKey(dueMs, consumer.Number), nil)
		case consumer.Pending > 0:
			p.overdue.put(appendWord(nil, consumer.Number), nil)
		default:
			g.stream.DeleteConsumer(p.group, consumer)
		}
	}
}

// takeWatched returns the number of a consumer that has no row yet, or else removes the first row and returns its.
func (g *Group) takeWatched() (number uint64) {
	p := g.plan
	if g.changed(); p.watchedTo == g.lastConsumer {
		first, _ := p.idle.ceiling(nil)
		p.idle.delete(first.key)
		return word(first.key, 1)
	}
	from := wordKey(p.watchedTo + 1)
	p.watchedTo = g.lastConsumer
	if next, found := g.consumers.ceiling(from[:]); found {
		p.watchedTo = word(next.key, 0)
	}
	return p.watchedTo
}
