package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble 2.1 panics when it finds a blob file missing or damaged as it opens or
// rewrites one, and has no way to verify one. So the store looks first.

// blobBlocks are the offsets of a blob file's blocks, and of their end.
type blobBlocks []uint64

// readBlobIndex checks a blob file's footer and index.
func readBlobIndex(f vfs.File) (blobBlocks, error) {
	const indexHeaderBytes, offsetsColumn = 4, 1
	ctx := context.Background()
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return nil, err
	}
	file, err := blob.NewFileReader(ctx, readable, blob.FileReaderOptions{})
	if err != nil {
		return nil, err
	}
	index, err := file.ReadIndexBlock(ctx, block.NoReadEnv, nil)
	if err != nil {
		return nil, err
	}
	defer index.Release()
	var columns colblk.BlockDecoder
	columns.Init(index.BlockData(), indexHeaderBytes)
	blocks := make(blobBlocks, columns.Rows()+1)
	offsets := colblk.DecodeColumn(&columns, offsetsColumn, len(blocks), colblk.DataTypeUint, colblk.DecodeUnsafeUints)
	for i := range blocks {
		blocks[i] = offsets.At(i)
	}
	return blocks, nil
}

// check verifies raw, which was read at offset, if it is a block.
func (b blobBlocks) check(raw []byte, offset uint64) error {
	i, found := slices.BinarySearch(b, offset)
	if !found || i == len(b)-1 || b[i+1]-offset != uint64(len(raw)) {
		return nil
	}
	return block.ValidateChecksum(block.ChecksumTypeCRC32c, raw, block.Handle{Offset: offset, Length: uint64(len(raw)) - block.TrailerLen})
}

func verifyBlobFile(f vfs.File) error {
	blocks, err := readBlobIndex(f)
	var raw []byte
	for ; err == nil && len(blocks) > 1; blocks = blocks[1:] {
		size := int(blocks[1] - blocks[0])
		raw = slices.Grow(raw[:0], size)[:size]
		if _, err = f.ReadAt(raw, int64(blocks[0])); err == nil {
			err = blocks.check(raw, blocks[0])
		}
	}
	return errors.Join(err, f.Close())
}

// checkBlobSizes does for blob files what Pebble's Open does for tables.
func (s *Store) checkBlobSizes() error {
	for file := range s.db.DebugCurrentVersion().BlobFiles.All() {
		name := s.options.FS.PathJoin(s.options.Dir, file.Physical.FileNum.String()+blobExtension)
		info, err := s.options.FS.Stat(name)
		if err != nil {
			return s.fail(fmt.Errorf("%s: %w", name, err))
		}
		if uint64(info.Size()) != file.Physical.Size {
			return s.Damaged(fmt.Errorf("%s has %d bytes, not %d", name, info.Size(), file.Physical.Size))
		}
	}
	return nil
}
