package echo

import "throng/web"

// Requests answers each HTTP request with its body. It never repeats the
// request's content type, or a browser could be made to show it as a page.
func Requests(_ web.Request, body []byte) web.Response { return web.Response{Body: body} }
