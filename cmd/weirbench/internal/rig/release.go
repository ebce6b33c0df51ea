package rig

// UseWeir makes new processes run another weir program, until restore is called.
func (r *Rig) UseWeir(path string) (restore func()) {
	before := r.options.Weir
	r.options.Weir = path
	return func() { r.options.Weir = before }
}
