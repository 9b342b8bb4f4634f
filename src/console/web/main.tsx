document.body.append('Headrace');
