package engine

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From linux/io_uring.h.
const (
	ringSend    = 26
	ringReceive = 27

	ringSingleMap     = 1 << 0
	ringGetEvents     = 1 << 0
	ringEntriesOffset = 0x10000000
)

type ringParams struct {
	submissions, completions uint32
	_                        [3]uint32
	features                 uint32
	_                        [4]uint32
	submit                   struct {
		head, tail, _, _, _, _, array uint32
		_                             [3]uint32
	}
	complete struct {
		head, tail, _, _, _, entries uint32
		_                            [4]uint32
	}
}

type submission struct {
	opcode   uint8
	_        [3]uint8
	fd       int32
	_        uint64
	address  uint64
	length   uint32
	flags    uint32
	userData uint64
	_        [3]uint64
}

type completion struct {
	userData uint64
	result   int32
	_        uint32
}

// ring uses io_uring only to make many calls at once. With MSG_DONTWAIT each
// completes as it is submitted, so the kernel holds no buffer between calls.
type ring struct {
	fd                         int
	queues, entries            []byte // the two mappings
	submitHead, submitTail     *atomic.Uint32
	completeHead, completeTail *atomic.Uint32
	submissions                []submission
	completions                []completion
}

func newRing() (*ring, error) {
	var p ringParams
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, batchSize, uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &ring{fd: int(fd)}
	err := r.mapQueues(&p)
	if err == nil {
		err = r.selfTest()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *ring) mapQueues(p *ringParams) (err error) {
	if p.features&ringSingleMap == 0 {
		return errors.New("the kernel's io_uring is too old")
	}
	const access, sharing = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_SHARED | unix.MAP_POPULATE
	size := max(p.submit.array+4*p.submissions, p.complete.entries+uint32(unsafe.Sizeof(completion{}))*p.completions)
	if r.queues, err = unix.Mmap(r.fd, 0, int(size), access, sharing); err != nil {
		return os.NewSyscallError("mmap", err)
	}
	size = uint32(unsafe.Sizeof(submission{})) * p.submissions
	if r.entries, err = unix.Mmap(r.fd, ringEntriesOffset, int(size), access, sharing); err != nil {
		return os.NewSyscallError("mmap", err)
	}
	word := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r.queues[offset])) }
	r.submitHead, r.submitTail = word(p.submit.head), word(p.submit.tail)
	r.completeHead, r.completeTail = word(p.complete.head), word(p.complete.tail)
	r.submissions = unsafe.Slice((*submission)(unsafe.Pointer(&r.entries[0])), p.submissions)
	r.completions = unsafe.Slice((*completion)(unsafe.Pointer(&r.queues[p.complete.entries])), p.completions)
	for i := range p.submissions {
		word(p.submit.array + 4*i).Store(i)
	}
	return nil
}

// selfTest proves what run relies on: that this kernel knows the operation, and
// refuses a receive on an empty socket at once rather than keeping it.
func (r *ring) selfTest() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer func() { _, _ = unix.Close(pair[0]), unix.Close(pair[1]) }()
	batch := []transfer{{conn: &Conn{fd: int32(pair[0])}, data: r.entries[len(r.entries)-1:]}}
	if r.submit(batch, ringReceive, unix.MSG_DONTWAIT) != 1 || r.collect(batch) != 1 || !errors.Is(batch[0].err, errAgain) {
		return errors.New("the kernel's io_uring does not make non-blocking socket calls")
	}
	return nil
}

func (r *ring) close() {
	_ = unix.Munmap(r.queues)
	_ = unix.Munmap(r.entries)
	_ = unix.Close(r.fd)
}

// run completes the first transfers of batch, normally all, and returns how many.
func (r *ring) run(batch []transfer, opcode uint8, flags uint32) int {
	taken := r.submit(batch, opcode, flags)
	for done := r.collect(batch); done < taken; done += r.collect(batch) {
		_, _, _ = unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), 0, 1, ringGetEvents, 0, 0)
	}
	return taken
}

// submit withdraws whatever the kernel did not take, as when it is short of memory.
func (r *ring) submit(batch []transfer, opcode uint8, flags uint32) int {
	start, mask := r.submitTail.Load(), uint32(len(r.submissions)-1)
	for i := range batch {
		t := &batch[i]
		r.submissions[(start+uint32(i))&mask] = submission{
			opcode: opcode, fd: t.conn.fd, flags: flags, userData: uint64(i),
			address: uint64(uintptr(unsafe.Pointer(&t.data[0]))), length: uint32(len(t.data)),
		}
	}
	r.submitTail.Store(start + uint32(len(batch)))
	_, _, _ = unix.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(len(batch)), 0, ringGetEvents, 0, 0)
	end := r.submitHead.Load()
	r.submitTail.Store(end)
	return int(end - start)
}

func (r *ring) collect(batch []transfer) int {
	head, tail, mask := r.completeHead.Load(), r.completeTail.Load(), uint32(len(r.completions)-1)
	for i := head; i != tail; i++ {
		c := &r.completions[i&mask]
		batch[c.userData].finish(int(c.result), unix.Errno(max(-c.result, 0)))
	}
	r.completeHead.Store(tail)
	return int(tail - head)
}
