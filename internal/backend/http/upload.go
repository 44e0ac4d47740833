package http

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const longestFilename = 255

// file is a raw body, or a part of a multipart one. Its mediaType is empty if the call has none to send.
type file struct {
	content   []byte
	mediaType string
}

// fileOf takes the content alone, or a map of content, encoding and content_type.
func fileOf(v value.Value, most int) (f file, err error) {
	keys, isMap := v.(value.Object)
	if isMap {
		v = keys.Get("content")
	}
	data, isBinary := v.(value.Bytes)
	switch encoding := cmp.Or(keys.Get("encoding"), value.Value(value.String("text"))); {
	case len(keys.Without("filename", "content", "encoding", "content_type")) > 0:
		return f, tool.Errorf(tool.InvalidArguments, "A file has only filename, content, encoding and content_type. Send any other object as JSON text.")
	case v == nil:
		return f, nil
	case hasParts(v):
		return f, errors.New("a file's content is a map or a list; send it through json.encode")
	case isBinary:
		f = file{[]byte(data), http.DetectContentType([]byte(data))}
	case encoding == value.String("text"):
		f = file{[]byte(value.Text(v)), "text/plain; charset=utf-8"}
	case encoding == value.String("base64"):
		if f.content, err = base64.StdEncoding.DecodeString(value.Text(v)); err != nil {
			return f, tool.Errorf(tool.InvalidArguments, "The file's content is not base64 (%v). Send all of it, in the standard alphabet and with its padding.", err)
		}
		f.mediaType = http.DetectContentType(f.content)
	default:
		return f, tool.Errorf(tool.InvalidArguments, "A file's encoding is text or base64.")
	}
	if given := keys.Get("content_type"); given != nil {
		// It is written anew, so that it holds nothing but a type.
		mediaType, parameters, err := mime.ParseMediaType(value.Text(given))
		if f.mediaType = mime.FormatMediaType(mediaType, parameters); err != nil || !strings.Contains(f.mediaType, "/") {
			return f, tool.Errorf(tool.InvalidArguments, "The file's content type is not a media type, such as image/png.")
		}
	}
	return f, checkUpload(len(f.content), most)
}

func checkUpload(size, most int) error {
	if size > most {
		return tool.Errorf(tool.TooLarge, "The upload has more than %d bytes, so it was not sent. Send less.", most)
	}
	return nil
}

// encodeMultipart makes a file of each map, and repeats a list's name. The boundary is
// a digest of the fields, so none can hold it, and a resend has the same bytes.
func encodeMultipart(fields value.Object, most int) (_ []byte, contentType string, _ error) {
	var body bytes.Buffer
	form, digest := multipart.NewWriter(&body), sha256.Sum256(value.JSON(fields))
	if err := form.SetBoundary(hex.EncodeToString(digest[:24])); err != nil {
		return nil, "", err
	}
	for _, field := range fields {
		items, isList := field.Value.(value.List)
		if !isList {
			items = value.List{field.Value}
		}
		for _, item := range items {
			if err := cmp.Or(writePart(form, field.Name, item, most), checkUpload(body.Len(), most)); err != nil {
				return nil, "", err
			}
		}
	}
	err := form.Close()
	return body.Bytes(), form.FormDataContentType(), err
}

func writePart(form *multipart.Writer, name string, v value.Value, most int) error {
	keys, isFile := v.(value.Object)
	switch {
	case strings.ContainsFunc(name, unicode.IsControl):
		return tool.Errorf(tool.InvalidArguments, "A field's name cannot hold a control character.")
	case v == nil:
		return nil
	case !isFile:
		return form.WriteField(name, plain(v))
	}
	f, err := fileOf(keys, most)
	if err != nil || f.mediaType == "" {
		return err
	}
	filename := value.Text(cmp.Or(keys.Get("filename"), value.Value(value.String(name))))
	// Some servers save a file under its name as it is, and some misread an escaped quote.
	if strings.Trim(filename, ". ") == "" || len(filename) > longestFilename || strings.ContainsAny(filename, `/\"`) || strings.ContainsFunc(filename, unicode.IsControl) {
		return tool.Errorf(tool.InvalidArguments, "A file's name has up to %d bytes, and no folder, double quote or control character. Send one such as report.pdf.", longestFilename)
	}
	part, err := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition(name, filename)}, "Content-Type": {f.mediaType}})
	if err == nil {
		_, err = part.Write(f.content)
	}
	return err
}
