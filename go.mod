module throng

go 1.26.0
