package audio

import (
	"strings"
	"testing"
	"time"
)

const (
	riff = "RIFF\xff\xff\xff\xffWAVE"
	// 8 kHz, two channels of 16 bits, after the format's number.
	stereo = "\x02\x00\x40\x1f\x00\x00\x00\x7d\x00\x00\x04\x00\x10\x00"
	pcm    = "fmt \x10\x00\x00\x00\x01\x00" + stereo
	data   = "data\x08\x00\x00\x0012345678"
)

func TestWAVFilesAsRecordersWriteThem(t *testing.T) {
	for name, file := range map[string]string{
		"plain":         riff + pcm + data,
		"tagged":        riff + "LIST\x03\x00\x00\x00abc\x00" + pcm + data + "id3 \x02\x00\x00\x00ab",
		"piped":         riff + pcm + "data\xff\xff\xff\xff12345678",
		"unfinished":    riff + pcm + "data\x00\x00\x00\x0012345678",
		"cut in sample": riff + pcm + "data\x10\x00\x00\x00123456789",
		"extensible":    riff + "fmt \x1a\x00\x00\x00\xfe\xff" + stereo + "--------\x01\x00" + data,
	} {
		clip, err := Parse("a.wav", []byte(file), 0)
		if err != nil || string(clip.Samples) != "12345678" || clip.ByteRate != 32000 || clip.Bytes(time.Millisecond+1) != 32 {
			t.Errorf("%s: %+v, %v", name, clip, err)
		}
	}
}

func TestRawFiles(t *testing.T) {
	if clip, err := Parse("a.raw", []byte("12345"), 8000); err != nil || clip.Seconds(len(clip.Samples)) != 0.0005 {
		t.Errorf("%+v, %v", clip, err)
	}
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for file, want := range map[string]string{
		"":                                       "no samples",
		"OggS....":                               "convert it",
		"RIFF....AVI ":                           "not a WAV",
		riff + data:                              "cut short",
		riff + pcm[:12]:                          "cut short",
		riff + pcm + data[:8]:                    "no samples",
		riff + pcm[:8] + "U\x00" + stereo + data: "compressed",
	} {
		if _, err := Parse("a", []byte(file), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", file, err, want)
		}
	}
}
