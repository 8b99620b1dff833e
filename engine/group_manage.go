package engine

import "braid/engine/stream"

// lookupGroup returns a stream and its group, either of which may be nil.
func (c *call) lookupGroup(key, name []byte) (*streamValue, *stream.Group, error) {
	s, err := c.lookupStream(key)
	if s == nil {
		return nil, nil, err
	}
	return s, s.Group(name), nil
}

// existingGroup returns the stream and group that the first two arguments name.
func (c *call) existingGroup() (*streamValue, *stream.Group, error) {
	s, g, err := c.lookupGroup(c.args[1], c.args[2])
	if g == nil && err == nil {
		err = noKeyOrGroup(c.args[1], c.args[2])
	}
	return s, g, err
}

func noKeyOrGroup(key, group []byte) error {
	return errorf("NOGROUP No such key '%s' or consumer group '%s'", inText(key), inText(group))
}

// subcommandGroup returns the group that a subcommand of XGROUP or XINFO names.
func (c *call) subcommandGroup(s *streamValue) (*stream.Group, error) {
	if g := s.Group(c.args[3]); g != nil {
		return g, nil
	}
	return nil, errorf("NOGROUP No such consumer group '%s' for key name '%s'", inText(c.args[3]), inText(c.args[2]))
}

const errGroupNeedsKey replyError = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func (c *call) xgroupStream() (*streamValue, error) {
	s, err := c.lookupStream(c.args[2])
	if s == nil && err == nil {
		err = errGroupNeedsKey
	}
	return s, err
}

func (c *call) xgroupTarget() (*streamValue, *stream.Group, error) {
	s, err := c.xgroupStream()
	if err != nil {
		return nil, nil, err
	}
	g, err := c.subcommandGroup(s)
	return s, g, err
}

// parsePositionOptions reads what follows the ID in XGROUP CREATE and SETID.
func (c *call) parsePositionOptions(creates bool) (entriesRead int64, makeStream bool, err error) {
	entriesRead = stream.Unknown
	for options := c.args[5:]; len(options) > 0 && err == nil; {
		switch {
		case creates && is(options[0], "mkstream"):
			makeStream, options = true, options[1:]
		case len(options) > 1 && is(options[0], "entriesread"):
			if entriesRead, err = intArg(options[1]); entriesRead < stream.Unknown {
				err = replyError("ERR value for ENTRIESREAD must be positive or -1")
			}
			options = options[2:]
		default:
			err = c.badSubcommand("XGROUP")
		}
	}
	return entriesRead, makeStream, err
}

func (c *call) setPosition(s *streamValue, g *stream.Group, id stream.ID, entriesRead int64) {
	if stream.IsSymbol(c.args[4], '$') {
		id = s.LastID
	}
	if entriesRead != stream.Unknown && uint64(entriesRead) > uint64(s.EntriesAdded) {
		entriesRead = s.EntriesAdded
	}
	g.SetPosition(id, entriesRead)
	c.w.OK()
}

func xgroupCreate(c *call) error {
	entriesRead, makeStream, err := c.parsePositionOptions(true)
	if err != nil {
		return err
	}
	s, err := c.lookupStream(c.args[2])
	id, idErr := idArg(c.args[4])
	switch {
	case err != nil:
		return err
	case s == nil && !makeStream:
		return errGroupNeedsKey
	case len(c.args) > 8:
		return c.badSubcommand("XGROUP")
	case idErr != nil && !stream.IsSymbol(c.args[4], '$'):
		return idErr
	case s == nil:
		s = c.createStream(c.args[2])
	case s.Group(c.args[3]) != nil:
		return replyError("BUSYGROUP Consumer Group name already exists")
	}
	s.HeaderChanged()
	c.setPosition(s, s.CreateGroup(c.args[3]), id, entriesRead)
	return nil
}

func xgroupSetID(c *call) error {
	entriesRead, _, err := c.parsePositionOptions(false)
	if err != nil {
		return err
	}
	s, g, err := c.xgroupTarget()
	id, idErr := positionArg(c.args[4])
	switch {
	case err != nil:
		return err
	case len(c.args) > 7:
		return c.badSubcommand("XGROUP")
	case idErr != nil && !stream.IsSymbol(c.args[4], '$'):
		return idErr
	}
	c.setPosition(s, g, id, entriesRead)
	return nil
}

func xgroupDestroy(c *call) error {
	s, err := c.xgroupStream()
	if err != nil {
		return err
	}
	exists := s.Group(c.args[3]) != nil
	if exists {
		s.HeaderChanged()
		s.DestroyGroup(c.args[3])
		c.signal(s.object)
	}
	c.replyFlag(exists)
	return nil
}

func xgroupCreateConsumer(c *call) error {
	_, g, err := c.xgroupTarget()
	if err != nil {
		return err
	}
	_, exists := g.Consumer(c.args[4])
	if !exists {
		g.See(c.args[4], c.nowMs, false)
	}
	c.replyFlag(!exists)
	return nil
}

func xgroupDeleteConsumer(c *call) error {
	s, g, err := c.xgroupTarget()
	if err != nil {
		return err
	}
	consumer, exists := g.Consumer(c.args[4])
	if exists {
		s.DeleteConsumer(c.args[3], consumer)
		if s.NeedsSweep() {
			s.HeaderChanged()
			s.scheduleWork()
		}
	}
	c.w.Int(int64(consumer.Pending))
	return nil
}
